"""A request's path as a scenario's routes read it."""

import re

from shepdog_sidecar.policy.names import normal_path

SLASH = "%2F"


def route_path(path: str) -> str:
    """Normalised, but an encoded slash stays inside its segment, as in GitLab's `/projects/group%2Fname`."""
    return normal_path(re.sub("(?i)%2F", "%252F", path))
