BIN := .venv/bin

.PHONY: setup demo test lint bench lock

setup:
	@scripts/setup

demo: setup
	@if scripts/has-docker; then $(BIN)/shepdog-sidecar demo; else \
	  echo "No Docker engine answers, so the demo runs with --local."; $(BIN)/shepdog-sidecar demo --local; fi

test: lint
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m benchmarks

lock: setup
	scripts/lock
