"""Mocks, faults and replay, as a list of interceptors. They do no I/O but through `flow.Ends`."""
