from shepdog_sidecar.runtime.docker.containers import prepare_images

__all__ = ["prepare_images"]
