"""The hash chain: write, read, verify. `docs/record.md` is its specification."""
