from shepdog_sidecar.runtime.docker.engine import check_network, engine

__all__ = ["check_network", "engine"]
