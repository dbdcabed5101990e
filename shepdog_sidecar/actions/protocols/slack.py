"""Slack's style: the path ends in `family.method`, reads travel as POST too, and the answer has an `ok`."""

import re

from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.messages import Request, Response, json_response
from shepdog_sidecar.actions.protocols.protocol import Trouble
from shepdog_sidecar.actions.protocols.rest import Rest
from shepdog_sidecar.actions.verbs import words, writes_by_name

_METHOD = re.compile(r"(/api)?/([a-z][A-Za-z]{1,30}(?:\.[a-z][A-Za-z0-9]{1,40}){1,4})\Z")
_FILE = re.compile(
    r"\.(?:json[lp]?|xml|php|aspx?|ashx|asmx|svc|cgi|jsp|do|action|html?|js|txt|csv|pdf|git)\Z"
)
_NOUNS = frozenset(("info", "history", "replies", "members", "conversations", "identity", "logs", "test"))
_HANDSHAKES = ("auth.test", "api.test", "apps.connections.open", "rtm.connect", "oauth.v2.access")
# They ready the way for a message or a file, and nobody sees them.
_PREPARATIONS = ("conversations.open", "files.getUploadURLExternal")


class Slack(Rest):
    @classmethod
    def recognise(cls, request: Request) -> "Slack | None":
        head = request.head
        found = _METHOD.search(head.target.partition("?")[0][-200:])
        if not found or _FILE.search(found[2]) or head.method not in ("POST", "GET"):
            return None
        # Elsewhere than under /api, a dotted name is more often a file or a host.
        return cls(request, found[2]) if found[1] or (head.method == "POST" and found.start() == 0) else None

    def __init__(self, request: Request, method: str) -> None:
        last = method.rpartition(".")[2]
        writes = writes_by_name(last)
        if method in _HANDSHAKES + _PREPARATIONS or method.startswith("search."):
            writes = False
        elif writes is None:
            writes = request.head.method == "POST" and _NOUNS.isdisjoint(words(last)[-1:])
        super().__init__(request, f"slack:{method}", writes)
        self.calls[0].handshake = method in _HANDSHAKES
        self.calls[0].idempotent = last.startswith(("set", "update", "delete"))

    def read(self, body: str, is_whole: bool) -> None:
        super().read(body, is_whole)
        (call,) = self.calls
        if isinstance(call.result, dict) and isinstance(ok := call.result.get("ok"), bool):
            # `ok` is the last word: a message may itself be about an error.
            call.said = Said.WORKED if ok else Said.REFUSED

    def answer(self, trouble: Trouble) -> Response:
        body = {**trouble.fields, "ok": False, "error": trouble.code}
        # slack_sdk raises on any status but 200.
        return json_response(trouble.status if trouble.status >= 400 else 200, body)
