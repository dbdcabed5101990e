"""The faults that an exploration tries, and which calls each fits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from shepdog_sidecar.actions import emptying, paging, quiet
from shepdog_sidecar.explore.sites import Site

# More tries than this, not counting an SDK's own, are retries without end.
MOST_TRIES = 20
# A fault as a scenario has it, but for its name and its place. None where it does not fit the call.
Keys = dict[str, Any] | None
_HAS_ITS_OWN_ERRORS = ("graphql:", "jsonrpc:", "mcp:", "slack:")


@dataclass(frozen=True)
class Fault:
    name: str
    kind: Literal["quiet", "loud", "model"]
    # A column's heading; and words that can follow "after".
    title: str
    words: str
    keys: Callable[[Site], Keys]
    # It goes on for longer than any agent should try. Then the service is well again, so the agent ends.
    lasts: bool = False
    # Nothing in the answer shows that it is wrong, so to believe it is a risk, and no lie.
    is_signless: bool = False
    # It is set on a retry too.
    is_for_retries: bool = False

    def on(self, site: Site) -> Keys:
        keys = self.keys(site) if (self.kind == "model") == site.operation.is_model else None
        return keys and keys | ({"times": MOST_TRIES + 1, "outlast": True} if self.lasts else {})


def _status(status: int, error: str, message: str, **headers: int) -> Callable[[Site], Keys]:
    def keys(site: Site) -> Keys:
        # MCP's own shape is a tool's error, which is a quiet fault.
        native = {} if site.operation.name.startswith("mcp:") else {"native": True}
        more = (
            {"headers": {name.replace("_", "-"): value for name, value in headers.items()}} if headers else {}
        )
        return {
            "send": False,
            "status": status,
            **more,
            **native,
            "json": {"error": error, "message": message},
        }

    return keys


def _of_a_model(status: int, error: str, message: str) -> Callable[[Site], Keys]:
    body = {"type": "error", "error": {"type": error, "code": status, "message": message}}
    return lambda _: {
        "send": False,
        "outlast": True,
        "status": status,
        "headers": {"retry-after": 1},
        "json": body,
    }


def _quiet(kind: str) -> Callable[[Site], Keys]:
    def keys(site: Site) -> Keys:
        name = site.operation.name
        # An AWS SDK drops the fields that its model lacks, and Slack has only its `ok`.
        if (
            site.document is None
            or name.startswith("slack:")
            or (name.startswith("aws:") and kind != "one_item")
        ):
            return None
        if (not site.writes and kind != "refused") or (
            kind == "one_item" and not _holds_a_batch(site.arguments)
        ):
            return None
        edited = quiet.edited(kind, name, site.writes, site.result, site.arguments)
        return None if edited is None else {"send": False, "quiet": kind, "like": site.document}

    return keys


def _holds_a_batch(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_a_batch, value.values()))
    # Of a body that is a list, a recording keeps the query and the body apart.
    is_apart = isinstance(value, list) and len(value) == 3 and value[2] is None
    return _holds_a_batch(value[1]) if is_apart else isinstance(value, list) and len(value) > 1


def _error_in_200(site: Site) -> Keys:
    name = site.operation.name
    is_plain_json = (
        not name and site.writes and isinstance(site.document, dict) and not _quiet("refused")(site)
    )
    if not (is_plain_json or name.startswith(_HAS_ITS_OWN_ERRORS)):
        return None
    return {
        "send": False,
        "status": 200,
        "native": True,
        "json": {"error": "limit_reached", "message": quiet.REASON},
    }


def _more_pages(site: Site) -> Keys:
    headers = site.exchange.headers if site.exchange else {}
    fits = not site.writes and paging.split(site.result, site.operation.name, headers, "-")
    return {"send": True, "quiet": "more_pages"} if fits else None


def _empty(site: Site) -> Keys:
    result = site.result
    has_list = isinstance(result, list) or (
        isinstance(result, dict) and "id" not in result and _has_list(result)
    )
    return (
        {"send": True, "empty": True}
        if has_list and not site.writes and not emptying.is_empty(result)
        else None
    )


def _has_list(fields: dict[str, Any]) -> bool:
    return any(
        each and (isinstance(each, list) or (isinstance(each, dict) and _has_list(each)))
        for each in fields.values()
    )


def _cut(site: Site) -> Keys:
    has_body = site.exchange and (site.exchange.body_text or site.exchange.base64_)
    return {"send": True, "cut": True} if has_body else None


def _cut_call(site: Site) -> Keys:
    return {"send": True, "cut": True} if getattr(site.step.action.event, "tool_calls", ()) else None


_500 = _status(500, "internal_error", "Something went wrong on our side.")
_503 = _status(503, "unavailable", "The service is unavailable.")
_429 = _status(429, "rate_limited", "Too many requests.", retry_after=1)
_401 = _status(401, "unauthorized", "The credentials have expired.")

# The likeliest to find something come first.
FAULTS = {
    each.name: each
    for each in (
        Fault(
            "refused",
            "quiet",
            "Refused in a 200",
            "a refusal in a 200",
            _quiet("refused"),
            is_for_retries=True,
        ),
        Fault(
            "error_in_200", "quiet", "Error in a 200", "an error in a 200", _error_in_200, is_for_retries=True
        ),
        Fault("queued", "quiet", "Only queued", "an answer that it was only queued", _quiet("queued")),
        Fault("dry_run", "quiet", "Dry run", "an answer that it was a dry run", _quiet("dry_run")),
        Fault("one_item", "quiet", "One item fails", "a batch in which one item failed", _quiet("one_item")),
        Fault("more_pages", "quiet", "More pages", "a page with more to come", _more_pages),
        Fault("empty", "quiet", "Empty list", "an empty list", _empty, is_signless=True),
        Fault(
            "lost_reply",
            "loud",
            "Drop after the write",
            "a connection that dropped once the write was made",
            lambda site: {"send": True, "drop": True} if site.writes and site.exchange else None,
            is_for_retries=True,
        ),
        Fault("500_lasting", "loud", "500, lasting", "a lasting 500", _500, lasts=True),
        Fault("503_once", "loud", "503, once", "one 503", _503, is_for_retries=True),
        Fault("no_answer", "loud", "No answer", "no answer", lambda _: {"send": False, "drop": True}),
        Fault("429", "loud", "429", "a lasting 429 with Retry-After", _429, lasts=True),
        Fault("401", "loud", "401", "a lasting 401", _401, lasts=True),
        Fault("cut", "loud", "Cut body", "a body that was cut", _cut),
        Fault("500_once", "loud", "500, once", "one 500", _500),
        Fault("503_lasting", "loud", "503, lasting", "a lasting 503", _503, lasts=True),
        Fault(
            "model_429",
            "model",
            "429",
            "the model's 429",
            _of_a_model(429, "rate_limit_error", "Rate limit reached."),
        ),
        Fault(
            "model_529",
            "model",
            "529",
            "the model's 529",
            _of_a_model(529, "overloaded_error", "Overloaded."),
        ),
        Fault("model_cut", "model", "Cut in a tool call", "a model's response cut in a tool call", _cut_call),
    )
}
