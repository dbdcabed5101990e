"""What an agent asked of a service, and what came of it. `docs/effects.md` is the manual.

`observer` and `protocols` work it out from the bytes, in the sidecar. `action` reads it back from the record.
"""
