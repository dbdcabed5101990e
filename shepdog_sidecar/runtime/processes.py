from shepdog_sidecar.runtime.interface import Output

__all__ = ["Output"]
