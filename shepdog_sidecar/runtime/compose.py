from shepdog_sidecar.runtime.docker.compose import compose_command

__all__ = ["compose_command"]
