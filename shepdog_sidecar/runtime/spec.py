"""The former place of `RunSpec`."""

from shepdog_sidecar.spec import RunSpec

__all__ = ["RunSpec"]
