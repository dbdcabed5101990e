"""The protocols that agents' tools speak, one to a file. `protocol.py` says what each must tell."""
