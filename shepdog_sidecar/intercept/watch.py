"""The interceptor that picks out a scenario's exchanges, and keeps what its checks will need of them."""

from collections import OrderedDict
from urllib.parse import urljoin, urlsplit
from weakref import WeakKeyDictionary

from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.messages import Head, Response
from shepdog_sidecar.actions.paths import route_path
from shepdog_sidecar.actions.protocols.mcp_sessions import McpStream
from shepdog_sidecar.dialects import is_model_request
from shepdog_sidecar.intercept.flow import Flow
from shepdog_sidecar.intercept.interceptor import Interceptor
from shepdog_sidecar.intercept.storing import stored_call, stored_content
from shepdog_sidecar.intercept.subject import LiveScenario, Subject
from shepdog_sidecar.policy.names import normal_host
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.record.stored import Address, Content
from shepdog_sidecar.scenario import leaks
from shepdog_sidecar.scenario.mock import problem
from shepdog_sidecar.scenario.routes import Route
from shepdog_sidecar.scenario.templates import Failed

_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 64
_Place = tuple[str, str, int, str, str]


def broken(subject: Subject, error: Failed) -> Response:
    subject.error = str(error)
    return problem(500, "scenario_error", "An expression in the scenario failed. The verdict says which.")


class Watch(Interceptor):
    def __init__(self, live: LiveScenario) -> None:
        self._live = live
        self._scenario = live.scenario
        # Where watched requests were sent on to.
        self._redirects: OrderedDict[_Place, Subject] = OrderedDict()
        # Under MCP's older transport a user knows only the stream's URL, so its calls go by that.
        self._streams: WeakKeyDictionary[McpStream, Address] = WeakKeyDictionary()

    def claims(self, head: Head) -> bool:
        if self._scenario.service_at(head.host, head.port) or self._routes(head):
            return True
        if _place(head) in self._redirects or self._stream_of(head):
            return True
        # The answers to watched MCP calls may come on this stream.
        is_stream = head.method == "GET" and "text/event-stream" in head.headers.get("accept", "")
        return is_stream and any(each.rule.names(head.host, head.port) for each in self._scenario.watched)

    def _stream_of(self, head: Head) -> Address | None:
        return next((address for stream, address in self._streams.items() if stream.answers(head)), None)

    def _routes(self, head: Head) -> list[Route]:
        """The watched routes that it may turn out to be on."""
        is_grpc = head.media_type.startswith("application/grpc")
        return [
            route
            for route in self._scenario.watched
            if route.admits(head.method, head.host, head.port) and route.on_path(head.path) is not None
            if not route.operation or route.operation.startswith("grpc:") == is_grpc
            if not (route.is_on_any_host and is_model_request(head.method, head.target))
        ]

    def request(self, flow: Flow) -> Response | None:
        head, calls = flow.head, flow.observer.protocol.calls
        follows = self._redirects.pop(_place(head), None)
        is_watched = any(
            route.on_call(head.path, call.name) is not None for route in self._routes(head) for call in calls
        )
        known_as = follows.address if follows else None if is_watched else self._stream_of(head)
        if not (is_watched or known_as or self._scenario.service_at(head.host, head.port)):
            return None
        subject = flow.subject = Subject(self._live, flow, follows, known_as or _address(head))
        if isinstance(stream := flow.observer.protocol, McpStream):
            self._streams[stream] = subject.address
        flow.keeps_body = True
        try:
            subject.overrule_writes()
        except Failed as error:
            return broken(subject, error)
        return None

    def end(self, flow: Flow, delivered: bool) -> None:
        if not (subject := flow.subject):
            return
        observer = flow.observer
        # An MCP client may hang up as soon as it has its result.
        is_answered = observer.protocol.cancels_on_close and all(
            call.said not in (Said.MISSING, Said.NOTHING) for call in observer.calls
        )
        own = flow.own or (flow.so_far() if is_answered else None)
        is_whole = own is not None and len(own.body) <= self.max_body
        # With no response at all, there is nothing that was lost.
        is_known = is_whole or observer.status is None
        first, *more = (stored_call(subject.answered(at, is_known)) for at in range(len(subject.calls)))
        response = stored_content(Content(own.body.decode(errors="replace") if own else "", not is_known))
        if flow.is_changed and flow.given and flow.ending != "drop":
            response["given"] = stored_content(Content(flow.given.body.decode(errors="replace")))
        delivered = delivered or (is_answered and not flow.holds)
        flow.entry = (
            first
            | self._extras(subject, flow)
            | {
                "number": subject.number,
                "request": stored_content(subject.content),
                "response": response,
                "status": own.status if own else observer.status,
                "delivered": delivered and observer.sent and not flow.is_changed and flow.ending == "whole",
                "fault": flow.fields.get("fault"),
                **({"more_calls": more} if more else {}),
            }
        )
        self._note_redirect(flow, subject)

    def _extras(self, subject: Subject, flow: Flow) -> Line:
        names = {
            name
            for check in self._scenario.checks
            if check.carries and subject.fits(check)
            for name in check.carries
        }
        # Looked for now, since headers are never stored and bodies are masked.
        planted = {name: leaks.needles(self._live.values[name]) for name in sorted(names)}
        found = leaks.carried(flow.request, planted) if planted else []
        first = subject.address
        extras = {
            "carries": {name: name in found for name in planted if flow.request.is_whole or name in found},
            "follows": first != _address(flow.head)
            and {"host": first.host, "port": first.port, "path": first.path},
            "faulted_call": subject.faulted_call,
            "sdk_retry": subject.is_sdk_retry,
            "error": subject.error,
        }
        return {name: value for name, value in extras.items() if value}

    def _note_redirect(self, flow: Flow, subject: Subject) -> None:
        """Only one that keeps the method: the GET that follows a POST's redirect is not that POST."""
        head, location = flow.head, flow.observer.protocol.headers.get("location")
        if not location or flow.observer.status not in _REDIRECTS:
            return
        host = f"[{head.host}]" if ":" in head.host else head.host
        try:
            url = urlsplit(urljoin(f"{head.scheme}://{host}:{head.port}{head.target}", location))
            port = url.port or (443 if url.scheme == "https" else 80)
        except ValueError:
            return
        self._redirects[
            head.method, normal_host(url.hostname or ""), port, route_path(url.path), url.query
        ] = subject
        if len(self._redirects) > _MAX_REDIRECTS:
            self._redirects.popitem(last=False)


def _address(head: Head) -> Address:
    return Address(head.host, head.port, head.path)


def _place(head: Head) -> _Place:
    return head.method, head.host, head.port, head.path, head.query
