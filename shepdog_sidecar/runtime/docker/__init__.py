"""The runtime for Docker and Podman: images, the Compose project, and the way to and from an engine."""

import importlib
import sys
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(importlib.import_module(self.__name__), name)


# paramiko is half of what docker-py costs to import, and ssh:// goes through the user's own ssh instead.
if "paramiko" not in sys.modules:
    sys.modules["paramiko"] = _Deferred("paramiko")
    try:
        importlib.import_module("docker")
    finally:
        del sys.modules["paramiko"]
