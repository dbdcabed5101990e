"""The runtime for Docker and Podman: images, the Compose project, and the way to and from an engine."""
