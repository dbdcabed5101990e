"""A scenario's routes: the policy's rules, with `{name}` for one segment of the path, and an operation."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from shepdog_sidecar.actions.paths import SLASH
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.names import is_loopback, normal_path
from shepdog_sidecar.policy.rules import Rule
from shepdog_sidecar.scenario.document import Node, nearest

LOOPBACK = "127.0.0.1"
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY")
_METHODS_OF_WEBDAV = ("PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "SEARCH")
_PARAMETER = re.compile(r"(?<=/)\{([A-Za-z_]\w*)\}(?=/|$)")
# `/orders/:id`, as Express and Rails write it.
EXPRESS_PARAMETER = re.compile(r"(?<=/):([A-Za-z_]\w*)(?=/|$)")
PROTOCOLS = ("mcp", "graphql", "jsonrpc", "grpc", "aws", "slack")
_OPERATION = re.compile(rf"(?:(?P<where>.*\S)\s+)?(?P<protocol>(?i:{'|'.join(PROTOCOLS)})):(?P<name>\S+)")
# `mcp:8000/x` and `POST mcp:*` name a host and its port.
_PORT = re.compile(r"(?:[0-9]+|\*)(?:/.*)?")
_PATH_ONLY = re.compile(r"(?:(?:[A-Za-z]+|\*)\s+)?(?=/)")


@dataclass(frozen=True)
class Route:
    text: str
    rule: Rule
    # Each parameter's place among the path's segments.
    parameters: dict[str, int]
    # As in `mcp:refund*`.
    operation: str = ""

    @classmethod
    def parse(cls, node: Node, in_service: bool = False) -> "Route":
        text = str(node.value).strip()
        where, operation = split_operation(text)
        if not operation:
            return cls._parse_address(node, text, in_service)
        route = cls._parse_address(node, where or ("/*" if in_service else "*"), in_service)
        return replace(route, text=text, operation=operation)

    @classmethod
    def _parse_address(cls, node: Node, text: str, in_service: bool) -> "Route":
        before_path = _PATH_ONLY.match(text)
        if in_service != bool(before_path):
            form = "[METHOD ]/path, with no host" if in_service else "[METHOD ]host[:port][/path]"
            raise node.refuse(f"{text!r} is not a route", f"Here a route is {form}.")
        full = f"{text[: before_path.end()]}*{text[before_path.end() :]}" if before_path else text
        full = EXPRESS_PARAMETER.sub(r"{\1}", full)
        if re.search("[{}]", starred := _PARAMETER.sub("*", full)):
            raise node.refuse(f"{text!r} has a stray brace", "A {name} is one whole segment of the path.")
        try:
            rule = Rule.parse(starred)
        except UsageError as error:
            raise node.refuse(error.problem.replace(repr(starred), repr(text)), error.remedy) from error
        if rule.method and rule.method not in _METHODS + _METHODS_OF_WEBDAV:
            remedy = nearest(rule.method, _METHODS)
            raise node.refuse(f"{rule.method} is not an HTTP method", remedy)
        parameters = {found[1]: full.count("/", 0, found.start()) for found in _PARAMETER.finditer(full)}
        return cls(text, rule, parameters)

    def on_path(self, path: str) -> dict[str, str] | None:
        """The parameters, if the path fits. Servers differ on an encoded slash, so either reading will do."""
        params = self._on_path(path)
        if SLASH not in path:
            return params
        if params is None:
            return self._on_path(normal_path(path.replace("%", "%25").replace("%252F", "/")))
        return {name: value.replace(SLASH, "/") for name, value in params.items()}

    def _on_path(self, path: str) -> dict[str, str] | None:
        rule = self.rule
        if not rule.names_path(path):
            return None
        if not self.parameters:
            return {}
        segments, patterns = path.split("/"), (rule.path or "").split("/")
        if len(segments) != len(patterns) or not all(segments[at] for at in self.parameters.values()):
            return None
        return {name: segments[at] for name, at in self.parameters.items()}

    def on_call(self, path: str, operation: str) -> dict[str, str] | None:
        """The parameters, if the path and the operation fit."""
        return self.on_path(path) if not self.operation or fnmatchcase(operation, self.operation) else None

    @property
    def is_on_any_host(self) -> bool:
        """It names an operation alone, so it says nothing of where the agent may go."""
        return bool(self.operation) and self.rule.host == "*"

    def admits(self, method: str, host: str, port: int) -> bool:
        return self.rule.method in (None, method) and self.rule.names(host, port)

    def overlaps(self, other: "Route") -> bool:
        """Whether one request could fit both, hosts aside. With a star in each path, it is assumed."""
        ours, theirs = self.rule, other.rule
        if ours.method and theirs.method and ours.method != theirs.method:
            return False
        paths = (ours.path or "/*", theirs.path or "/*")
        if all("*" in path for path in paths):
            return True
        return self.on_path(paths[1]) is not None or other.on_path(paths[0]) is not None

    def shares_host(self, other: Rule) -> bool:
        ours = self.rule
        same_port = None in (ours.port, other.port) or ours.port == other.port
        return same_port and (fnmatchcase(ours.host, other.host) or fnmatchcase(other.host, ours.host))


def split_operation(text: str) -> tuple[str, str]:
    """The address and the operation that a route names. Either may be blank."""
    found = _OPERATION.fullmatch(text)
    if not found:
        return text, ""
    where, protocol, name = found["where"] or "", found["protocol"].lower(), found["name"]
    is_method = where.upper() in _METHODS
    if (not where or is_method) and _PORT.fullmatch(name):
        return text, ""
    # A gRPC method may go without its service.
    service = "*/" if protocol == "grpc" and "/" not in name else ""
    return f"{where} *" if is_method else where, f"{protocol}:{service}{name}"


def parse_routes(node: Node, in_service: bool = False) -> tuple[Route, ...]:
    return tuple(Route.parse(each, in_service) for each in node.listed())


def shared_parameters(routes: Iterable[Route]) -> set[str]:
    return {name for route in routes for name in route.parameters}


def parse_address(node: Node) -> tuple[str, int | None]:
    """Where a mock answers."""
    route = Route.parse(node)
    rule = route.rule
    if route.operation or rule.method or rule.path or "*" in rule.host:
        raise node.refuse(f"{node.value!r} is not an address", "Write host[:port], as in api.example.com")
    if is_loopback(rule.host):
        if rule.port is None:
            raise node.refuse(
                f"{node.value!r} has no port", "A loopback mock needs one, as in 127.0.0.1:9002"
            )
        return LOOPBACK, rule.port
    return rule.host, rule.port
