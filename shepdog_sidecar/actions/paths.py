"""A request's path as a scenario's routes read it."""

import re

from shepdog_sidecar.policy.names import normal_path

SLASH = "%2F"
_HAS_A_DIGIT = re.compile(r"(?=\D*\d)\S{1,200}")
_NAME_WITH_A_DIGIT = re.compile(
    r"v\d[\d.]*(?:(?:alpha|beta)\d*)?|v?20\d\d-\d\d(?:-\d\d)?|\d\.\d|oauth2|s3|ec2"
)


def route_path(path: str) -> str:
    """Normalised, but an encoded slash stays inside its segment, as in GitLab's `/projects/group%2Fname`."""
    return normal_path(re.sub("(?i)%2F", "%252F", path))


def is_id(word: str) -> bool:
    """Whether a segment of a path, or a value, names one thing among many of its kind."""
    return bool(_HAS_A_DIGIT.fullmatch(word)) and not _NAME_WITH_A_DIGIT.fullmatch(word)
