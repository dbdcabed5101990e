from shepdog_sidecar.runtime.docker.clean import clean_engine, clean_projects

__all__ = ["clean_engine", "clean_projects"]
