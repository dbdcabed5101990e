BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: setup tools demo lint check test test-programs test-engines test-agents test-release bench lock

setup: tools
	@scripts/setup local images

tools:
	@scripts/setup dev

demo:
	@scripts/setup demo
	@if scripts/has-docker; then $(BIN)/shepdog-sidecar demo; else $(BIN)/shepdog-sidecar demo --local; fi

lint: tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --platform linux
	$(BIN)/lint-imports

check: lint
	$(PYTEST) -m "not (docker or local or slow or programs)"

test: lint setup
	$(PYTEST) -m "not programs"

test-programs: setup
	$(PYTEST) -m programs

test-engines: setup
	@scripts/install-packages mmdebstrap:mmdebstrap mmdebstrap:debian-archive-keyring
	$(BIN)/pytest -n 2 --dist loadgroup tests/engines

test-agents: setup
	$(BIN)/pytest -n 2 tests/agents

test-release: setup
	$(BIN)/pytest -n 2 tests/release

bench: setup
	$(BIN)/python -m benchmarks

lock: tools
	scripts/lock
