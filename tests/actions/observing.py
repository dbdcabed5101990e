"""One exchange shown to an observer, with no proxy."""

from shepdog_sidecar.actions.messages import Head
from shepdog_sidecar.actions.observer import Memory, Observer
from tests.dialects.wire import spell

JSON = {"content-type": "application/json"}


def pieces_of(body):
    """Bytes, a JSON value, or a tuple or generator of pieces."""
    if isinstance(body, bytes):
        return [body]
    return [spell(body)] if isinstance(body, dict | list | bool) else body


def observe(asked, answer, line="POST /", *, status=200, headers=JSON, gives=JSON, memory=None, **ending):
    """`whole=False` cuts the response off; `status=None` is no response."""
    method, target = line.split()
    observer = Observer(Head(method, "https", "api.example", 443, target, headers), memory or Memory())
    for piece in pieces_of(asked):
        observer.request_data(piece)
    observer.request_end()
    if status:
        observer.response_start(status, gives)
        for piece in pieces_of(answer):
            observer.response_data(piece)
        if ending.get("whole", True):
            observer.response_end(ending.get("trailers", {}))
    return observer


def told(*arguments, **options):
    """Each call as "operation writes|reads EFFECT", with `handshake` or `partial` where they hold."""
    fields = observe(*arguments, **options).fields()
    calls = [
        [
            call.get("operation"),
            "writes" if call["writes"] else "reads",
            call["effect"],
            *(flag for flag in ("handshake", "partial") if call.get(flag)),
        ]
        for call in fields.get("batch", [fields])
    ]
    return "; ".join(" ".join(filter(None, call)) for call in calls)
