"""Talking to an agent that is a service. All of it runs in the sidecar."""
