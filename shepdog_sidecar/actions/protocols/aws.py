"""AWS: nearly every call is a POST, named by `X-Amz-Target` (JSON), `Action` (query) or its path (CBOR)."""

import json
import re
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from shepdog_sidecar.actions import emptying, envelope
from shepdog_sidecar.actions.bodies import parse_json
from shepdog_sidecar.actions.echo import plain_name
from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.messages import Request, Response, json_response
from shepdog_sidecar.actions.protocols.protocol import MAX_ANSWER_BYTES, Trouble
from shepdog_sidecar.actions.protocols.rest import Rest
from shepdog_sidecar.actions.verbs import first_known, writes_by_name, writes_by_statement

_CBOR_PATH = re.compile(r"/service/[^/]+/operation/(\w+)\Z")
_ACTION = re.compile(rb"(?:^|&)Action=([A-Z]\w{1,80})(?:&|$)")
_TOKENS = (
    "clienttoken",
    "clientrequesttoken",
    "idempotencytoken",
    "messagededuplicationid",
    "callerreference",
)
_READS = ("ReceiveMessage", "FilterLogEvents", "Decrypt", "StartQuery", "StartQueryExecution")
_HANDSHAKES = ("GetCallerIdentity", "GetSessionToken", "DescribeEndpoints", "GetQueueUrl", "AssumeRole")
# `PutItem` replaces; these add.
_APPENDS = re.compile(r"Events|Record|Metric")
_CODES = {400: "ValidationException", 401: "ExpiredToken", 403: "AccessDenied", 404: "NotFound"}
_CODES |= {429: "ThrottlingException", 500: "InternalFailure", 503: "ServiceUnavailable"}
_ITEMS = ("member", "item", "Contents", "Message")
_ABOUT_THE_REQUEST = ("ResponseMetadata", "requestId", "RequestId")


class Aws(Rest):
    honours_keys = True

    @classmethod
    def recognise(cls, request: Request) -> "Aws | None":
        head = request.head
        if target := head.headers.get("x-amz-target"):
            return cls(request, target.rpartition(".")[2], "json")
        if "smithy-protocol" in head.headers and (found := _CBOR_PATH.search(head.path)):
            return cls(request, found[1], "cbor")
        is_signed = head.headers.get("authorization", "").startswith("AWS4-")
        for fields in (request.body[:4096], head.query.encode()):
            if (action := _ACTION.search(fields)) and (is_signed or b"Version=" in fields):
                return cls(request, action[1].decode(), "query")
        return cls(request, "", "rest") if is_signed else None

    def __init__(self, request: Request, action: str, style: str) -> None:
        self._style = style
        writes = None
        if action:
            is_read = action in _READS or action.startswith(_HANDSHAKES)
            by_statement = writes_by_statement(request.fields) if "Statement" in action else None
            writes = not is_read and first_known(by_statement, writes_by_name(action)) is not False
        super().__init__(request, action and f"aws:{action}", writes)
        (call,) = self.calls
        call.handshake = action.startswith(_HANDSHAKES)
        call.idempotent |= action.startswith(("Put", "Delete", "Set")) and not _APPENDS.search(action)

    def read(self, body: str, is_whole: bool) -> None:
        super().read(body, is_whole)
        (call,) = self.calls
        if self._style == "rest":
            return
        if is_whole and (root := _xml(body)) is not None:
            call.result = _plain(root)
        # AWS refuses by status. Only a batch has more to say, and the rest of an answer is the user's data.
        is_batch = call.writes and bool(re.search("Batch|Events|Records|Bulk", call.name))
        if not is_batch:
            call.said = Said.NOTHING
        elif not is_whole or (self._style != "cbor" and call.result is body):
            # What does not parse was cut, though the connection closed as if it had ended.
            call.said = Said.MISSING
        elif self._style == "query":
            failed, done = (
                "BatchResultErrorEntry>" in body or "<Failed><member>" in body,
                "<MessageId>" in body,
            )
            call.said = Said.NOTHING if not failed else Said.PARTLY if done else Said.REFUSED
        else:
            call.said = envelope.said_of_write(call.result)

    def is_key(self, name: str) -> bool:
        return super().is_key(name) or plain_name(name).removeprefix("xamzn") in _TOKENS

    def answer(self, trouble: Trouble) -> Response:
        # An SDK drops the fields that its model lacks, so only an error can carry a notice.
        status = trouble.status if trouble.status >= 400 else 412
        name = "DryRunOperation" if trouble.code == "dry_run" else "RequestRefused"
        code = _CODES.get(trouble.status, name if trouble.status < 400 else "InternalFailure")
        head = self.request.head
        service = head.headers.get("authorization", "").partition("/aws4_request")[0].rpartition("/")[2]
        if self._style == "cbor":
            body = b"\xa2" + b"".join(map(_cbor_text, ("__type", code, "message", trouble.message)))
            return Response(
                status, {"content-type": "application/cbor", "smithy-protocol": "rpc-v2-cbor"}, body
            )
        if self._style == "json" or (
            self._style == "rest" and service not in ("s3", "route53", "cloudfront")
        ):
            headers = {"x-amzn-errortype": code, "content-type": head.media_type or "application/json"}
            return json_response(status, {"__type": code, "message": trouble.message}, headers)
        error = f"<Error><Code>{code}</Code><Message>{escape(trouble.message)}</Message></Error>"
        wrapped = {"s3": error, "ec2": f"<Response><Errors>{error}</Errors></Response>"}
        text = wrapped.get(service, f"<ErrorResponse>{error}</ErrorResponse>")
        return Response(status, {"content-type": "text/xml"}, text.encode(errors="replace"))

    def emptied(self, real: Response) -> Response | None:
        body = real.body.decode(errors="replace")
        if (root := _xml(body)) is not None:
            found = [(parent, child) for parent in root.iter() for child in parent if _tag(child) in _ITEMS]
            for parent, child in found:
                parent.remove(child)
            return emptying.with_empty_body(real, ElementTree.tostring(root)) if found else None
        # DynamoDB leaves out an item that it did not find.
        if isinstance(value := parse_json(body), dict) and "Item" in value:
            return emptying.with_empty_body(real, b"{}")
        if isinstance(value, dict) and value.pop("LastEvaluatedKey", None):
            real = replace(real, body=json.dumps(value).encode())
        return super().emptied(real)


def _xml(body: str) -> ElementTree.Element | None:
    # With no document type there is no entity to expand.
    if not body[:64].lstrip().startswith("<") or "<!DOCTYPE" in body or len(body) > MAX_ANSWER_BYTES:
        return None
    try:
        return ElementTree.fromstring(body.strip())
    except (ElementTree.ParseError, ValueError):
        return None


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _plain(element: ElementTree.Element, depth: int = 32) -> Any:
    children = [child for child in element if _tag(child) not in _ABOUT_THE_REQUEST] if depth else []
    if not children:
        return (element.text or "").strip() or []
    if all(_tag(child) in _ITEMS for child in children):
        return [_plain(child, depth - 1) for child in children]
    return {_tag(child): _plain(child, depth - 1) for child in children}


def _cbor_text(text: str) -> bytes:
    data = text.encode(errors="replace")
    return b"\x7a" + len(data).to_bytes(4) + data
