"""Answers that look well and are not, made in the shape of a good one."""

import json
from dataclasses import dataclass, replace
from typing import Any

from shepdog_sidecar.actions import paging, quiet
from shepdog_sidecar.actions.messages import Response, json_response, with_body
from shepdog_sidecar.actions.results import result_in, with_result
from shepdog_sidecar.dialects.values import obj
from shepdog_sidecar.intercept.flow import Flow
from shepdog_sidecar.scenario.checks import Fault
from shepdog_sidecar.scenario.templates import Failed


def undone(flow: Flow, fault: Fault, index: int) -> Response:
    protocol = flow.observer.protocol
    call = protocol.calls[index]
    protocol.identity(call)
    result = quiet.edited(
        fault.quiet, call.name, call.writes, result_in(call.name, fault.like, index), call.arguments
    )
    if result is None:
        raise Failed(f"{fault.node['like'].place}: this answer has no field that could say `{fault.quiet}`")
    document = protocol.addressed(with_result(call.name, fault.like, index, result))
    return json_response(202 if fault.quiet == "queued" and not call.name else 200, document)


@dataclass(frozen=True)
class Withheld:
    """The second half of a list, kept for the request that asks for it."""

    place: tuple[object, ...]
    arguments: dict[str, Any]
    real: Response
    document: Any

    def is_asked_for(self, flow: Flow) -> bool:
        if _place(flow) != self.place or (asked := _arguments(flow)) == self.arguments:
            return False
        is_the_same = _but_paging(asked) == _but_paging(self.arguments)
        return is_the_same or paging.CURSOR in json.dumps(asked)

    def answer(self, flow: Flow) -> Response:
        return _with_document(self.real, flow.observer.protocol.addressed(self.document))


def first_page(flow: Flow, index: int, own: Response) -> tuple[Response, Withheld] | None:
    protocol = flow.observer.protocol
    operation, document = protocol.calls[index].name, protocol.document(own)
    pages = paging.split(
        result_in(operation, document, index), operation, own.headers, paging.next_url(flow.head)
    )
    if pages is None:
        return None
    first, second = (with_result(operation, document, index, each) for each in (pages.first, pages.second))
    given = _with_document(replace(own, headers=own.headers | pages.headers), first)
    return given, Withheld(_place(flow), _arguments(flow), own, second)


def _with_document(real: Response, document: Any) -> Response:
    is_stream = "event-stream" in real.headers.get("content-type", "")
    return with_body(
        real, json.dumps(document).encode(), **({"content_type": "application/json"} if is_stream else {})
    )


def _place(flow: Flow) -> tuple[object, ...]:
    head = flow.head
    return head.method, head.host, head.port, head.path, *(call.name for call in flow.observer.protocol.calls)


def _arguments(flow: Flow) -> dict[str, Any]:
    protocol = flow.observer.protocol
    # Plain HTTP works its arguments out only when asked.
    protocol.identity(protocol.calls[0])
    return obj(protocol.calls[0].arguments)


def _but_paging(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if not paging.is_about_paging(name)}
