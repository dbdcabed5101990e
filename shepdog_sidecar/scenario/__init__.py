"""The scenario language, its mocks and faults, and the built-ins. `docs/scenarios.md` is the manual."""
