"""Reading a request's head, and making the heads that we send."""

import re
from dataclasses import dataclass
from http import HTTPStatus

from mitmproxy import http
from mitmproxy.net.http.validate import validate_headers

from shepdog_sidecar.policy.egress import Target
from shepdog_sidecar.policy.names import normal_host
from shepdog_sidecar.proxy.destination import Destination

_METHOD = re.compile(rb"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_PATH = re.compile(rb"\*|/[^\x00-\x20\x7f#]*")
_REASONS = {status.value: status.phrase.encode() for status in HTTPStatus}
_FOR_THE_PROXY = (b"proxy-authorization", b"proxy-connection")
_FRAMING = ("content-length", "transfer-encoding")
_SINGLE = ("content-length", "content-type", "host", "location")
# HTTP/2 sends a cookie in crumbs, and the cookies that a server sets have commas of their own.
_JOINERS = {"cookie": "; ", "set-cookie": "\n"}
_H2C_OFFER = (b"upgrade", b"http2-settings", b"connection")


def header_map(headers: http.Headers) -> dict[str, str]:
    """One value for each name, in lower case. Repeats are joined."""
    joined: dict[str, str] = {}
    for raw_name, raw_value in headers.fields:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode("latin-1")
        if name not in joined:
            joined[name] = value
        elif name not in _SINGLE:
            joined[name] += _JOINERS.get(name, ", ") + value
    return joined


@dataclass(frozen=True, slots=True)
class Call:
    """A request's head, and where it really goes."""

    request: http.Request
    # No body follows.
    empty: bool
    destination: Destination
    method: str
    full_path: str
    headers: dict[str, str]
    target: Target

    @classmethod
    def read(cls, request: http.Request, empty: bool, destination: Destination) -> "Call":
        method = request.data.method.decode(errors="backslashreplace").upper()
        full_path = request.data.path.decode(errors="backslashreplace")
        path = full_path.partition("?")[0].partition("#")[0]
        target = Target(destination.host, destination.port, method, path)
        return cls(request, empty, destination, method, full_path, header_map(request.data.headers), target)

    @property
    def scheme(self) -> str:
        return "https" if self.destination.tls else "http"

    @property
    def expects_continue(self) -> bool:
        return not self.empty and self.headers.get("expect", "").lower() == "100-continue"

    def named_hosts(self) -> list[str]:
        data = self.request.data
        names = [value for name, value in data.headers.fields if name.lower() == b"host"]
        return [
            normal_host(re.sub(r":[0-9]*$", "", name.decode("latin-1")))
            for name in (*names, data.authority)
            if name
        ]

    def is_well_formed(self) -> bool:
        """Whether every server will split this request where we did, so that none hides inside it."""
        try:
            validate_headers(self.request)
        except ValueError:
            return False
        data = self.request.data
        # mitmproxy keeps a folded line's break, and servers differ on where such a header ends.
        values = b"".join(value for _, value in data.headers.fields)
        unbroken = not (b"\r" in values or b"\n" in values or b"\0" in values)
        return unbroken and bool(_METHOD.fullmatch(data.method) and _PATH.fullmatch(data.path))


def outgoing(call: Call, h2: bool, *, was_continued: bool) -> http.Request:
    """The request as the server is to get it: the agent's own, less what was meant for a proxy."""
    request, headers = call.request, call.request.data.headers
    # An upgrade to h2c would turn the rest of the connection into traffic that we cannot read.
    offers_h2c = "upgrade" in call.headers and "h2c" in headers["upgrade"].lower()
    unwanted = _FOR_THE_PROXY + (_H2C_OFFER if offers_h2c else ()) + ((b"expect",) if was_continued else ())
    headers.fields = tuple(field for field in headers.fields if field[0].lower() not in unwanted)
    if h2:
        return request
    if "host" not in call.headers and request.data.authority:
        headers.insert(0, "Host", request.data.authority)
    request.data.authority = b""
    if request.is_http2:
        request.data.http_version = b"HTTP/1.1"
        if "cookie" in call.headers:
            headers["cookie"] = "; ".join(headers.get_all("cookie"))
        if "content-length" not in call.headers:
            if not call.empty:
                headers["transfer-encoding"] = "chunked"
            elif call.method in ("POST", "PUT", "PATCH"):
                headers["content-length"] = "0"
    return request


def make_continue() -> http.Response:
    return http.Response(b"HTTP/1.1", 100, b"Continue", (), None, None, 0, None)


def make_response(status: int, headers: dict[str, str], length: int | None) -> http.Response:
    """A response's head. With no `length`, the body is chunked."""
    fields = {name: value for name, value in headers.items() if name not in _FRAMING}
    if length is None:
        fields["transfer-encoding"] = "chunked"
    elif status not in (204, 304):
        fields["content-length"] = str(length)
    return http.Response(
        b"HTTP/1.1", status, _REASONS.get(status, b""), make_headers(fields), None, None, 0, None
    )


def make_headers(fields: dict[str, str]) -> http.Headers:
    # A scenario's template may have put the agent's own text here.
    return http.Headers(
        (
            re.sub(r"[^\w-]", "-", name).encode(),
            re.sub(r"[\r\n\0]", " ", line).strip().encode(errors="replace"),
        )
        for name, value in fields.items()
        for line in (value.split("\n") if name.lower() == "set-cookie" else [value])
    )
