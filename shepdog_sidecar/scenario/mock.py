"""A scenario's own services: requests in, responses out, with a state between them."""

import json
import re
from dataclasses import replace
from typing import Any

from shepdog_sidecar.actions.messages import Head, Request, Response
from shepdog_sidecar.scenario import schema
from shepdog_sidecar.scenario.budget import Missing, as_text
from shepdog_sidecar.scenario.document import Node, nearest
from shepdog_sidecar.scenario.exchange import View
from shepdog_sidecar.scenario.routes import parse_address, parse_routes, shared_parameters
from shepdog_sidecar.scenario.templates import Failed, Names, Scope, declare, expression, template

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "list": (list,),
    "object": (dict,),
}
_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_FRAMING = ("content-length", "transfer-encoding", "content-encoding", "connection")


def problem(status: int, error: str, message: str, **headers: str) -> Response:
    body = json.dumps({"error": error, "message": message}).encode()
    return Response(status, {"content-type": "application/json", **headers}, body)


class Reply:
    """The `status`, `headers` and body of a mock's route, or of a fault."""

    def __init__(self, node: Node, status: int, scope: Scope) -> None:
        keys = node.named()
        if "json" in keys and "text" in keys:
            raise node["text"].refuse("a response has one body", "Keep `json` or `text`.")
        for name, value in node["headers"].named().items():
            if not _HEADER_NAME.fullmatch(name) or name.lower() in _FRAMING:
                raise value.refuse(f"a scenario cannot set the header {name!r}", "Remove it.")
        self._status = status
        self._is_json = "json" in keys
        self._body = template(node["json" if self._is_json else "text"], scope)
        self._headers = template(node["headers"], scope)
        usual = "application/json" if self._is_json else "text/plain; charset=utf-8" if "text" in keys else ""
        self._content_type: str = node["content_type"].value or usual

    def __call__(self, names: Names) -> Response:
        text = json.dumps(self._body(names)) if self._is_json else self._body.text(names)
        headers = {"content-type": self._content_type} if self._content_type else {}
        headers |= {name.lower(): value for name, value in (self._headers(names) or {}).items()}
        headers = {name: _header(name, value) for name, value in headers.items()}
        body = b"" if self._status in (204, 304) else text.encode(errors="replace")
        return Response(self._status, headers, body)


def _header(name: str, value: Any) -> str:
    """Cookies cannot be joined by commas, so the proxy gives each line of them a header of its own."""
    # A header may echo the agent's text, which must not be able to end the line.
    values = [re.sub(r"[^ -~]", " ", as_text(each)).strip() for each in schema.listed(value)]
    return ("\n" if name == "set-cookie" else ", ").join(values)


class Handler:
    def __init__(self, node: Node, written: schema.Handler, scope: Scope) -> None:
        self.routes = parse_routes(node["route"], in_service=True)
        self.needs: dict[str, str] = {**written.needs}
        scope = {**scope, "params": shared_parameters(self.routes)}
        self.when = expression(node["when"], scope, written.when)
        self._let = {}
        for name, value in node["let"].named().items():
            self._let[name] = template(value, scope)
            scope = declare(name, value, scope)
        for name, value in (node["set"].named() | node["append"].named()).items():
            if name not in (known := scope["state"] or ()):
                raise value.refuse(f"{name!r} is not declared under `state`", nearest(name, known))
        self._set = template(node["set"], scope)
        self._append = template(node["append"], scope)
        self._reply = Reply(node, written.status, scope)

    def run(self, names: dict[str, Any]) -> Response:
        for name, formula in self._let.items():
            names[name] = formula(names)
        state = names["state"]
        patch, items = self._set(names), self._append(names)
        _merge(state, patch or {})
        for name, item in (items or {}).items():
            if not isinstance(state.get(name), list):
                raise Failed(f"{self._append.node.place}: state.{name} is not a list")
            state[name].append(item)
        return self._reply(names)


def _merge(target: dict[str, Any], patch: dict[str, Any]) -> None:
    """JSON Merge Patch (RFC 7386), in place, so that a change costs no more than its own size."""
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            if not isinstance(target.get(key), dict):
                target[key] = {}
            _merge(target[key], value)
        else:
            target[key] = value


class Service:
    def __init__(self, name: str, node: Node, written: schema.Service, scope: Scope) -> None:
        self.name = name
        self.node = node
        self.addresses = [parse_address(each) for each in (replace(node, value=name), *node["also"].listed())]
        self.handlers = [Handler(node["routes"][at], each, scope) for at, each in enumerate(written.routes)]
        self.recorded = written.recorded

    def has_route(self, head: Head) -> bool:
        routes = (route for handler in self.handlers for route in handler.routes)
        return any(
            each.rule.method in (None, head.method) and each.on_path(head.path) is not None for each in routes
        )

    def answer(self, request: Request, operation: str, names: Names) -> Response | None:
        """None where the request is left to the recorded exchanges."""
        head = request.head
        methods = (None, head.method, "GET" if head.method == "HEAD" else None)
        allowed: set[str | None] = set()
        for handler in self.handlers:
            for route in handler.routes:
                if (params := route.on_call(head.path, operation)) is None:
                    continue
                allowed.add(route.rule.method)
                if route.rule.method not in methods:
                    continue
                if complaint := _complaint(request, names["request"], handler.needs):
                    return problem(400, "bad_request", complaint)
                if handler.when(local := {**names, "params": params}):
                    return handler.run(local)
        if self.recorded is not None:
            return None
        if not allowed or allowed.intersection(methods):
            return problem(404, "not_found", "There is nothing here.")
        allow = ", ".join(sorted(filter(None, allowed)))
        if head.method == "OPTIONS":
            return Response(204, {"allow": allow})
        return problem(405, "method_not_allowed", f"Use {allow}.", allow=allow)


def _complaint(request: Request, view: View, needs: dict[str, str]) -> str:
    says_json = request.head.media_type.endswith(("/json", "+json"))
    if says_json and request.body.strip() and isinstance(view.json, Missing):
        return "The body is not valid JSON."
    for name, kind in needs.items():
        if type(view.data.get(name)) not in _TYPES[kind]:
            return f"The field {name} is required, as a JSON {kind}."
    return ""
