"""Whether a plain HTTP request writes. Its method says, unless its path or its body says otherwise."""

import re

from shepdog_sidecar.actions.effect import READ_METHODS
from shepdog_sidecar.actions.messages import Request
from shepdog_sidecar.actions.verbs import words, writes_by_name, writes_by_statement
from shepdog_sidecar.dialects.values import obj, objects

# Not `read`, `view` or `check`: a POST to those marks something.
_READ_VERBS = frozenset(
    """get mget list search msearch query describe lookup find fetch retrieve count scroll aggregate download
    scrape filter""".split()  # noqa: SIM905
)
_READ_PHRASES = ("batch get", "run query", "run report", "free busy", "batch/read", "search/jql")
# These may only ask.
_UNCLEAR = frozenset(("validate", "verify", "preview", "calculate", "translate", "extract", "graphql"))
_TAKES_SQL = frozenset(("query", "queries", "statements", "sql", "execute"))
_ANY_OF_THOSE = re.compile("|".join((*_READ_VERBS, *_UNCLEAR, *_TAKES_SQL, "free|report|batch|composite")))
_SENDS_BY_GET = re.compile(r"/send(?:[A-Z][a-z]++)?(?<!List)(?<!History)(?<!Status)\Z")
# SOAP's operation is the first element of its body.
_XML_OPERATION = re.compile(
    rb"<(?:[\w.-]{1,40}+:)?Body\b[^<>]*+>\s*+<(?:[\w.-]{1,40}+:)?(\w++)|<methodName>([\w.]++)"
)
_PART_METHOD = re.compile(rb"(?m)^(GET|POST|PUT|PATCH|MERGE|DELETE) \S")
_XML_BYTES = 16 * 1024


def writes(request: Request) -> bool | None:
    """None where it may or may not."""
    head = request.head
    method = head.headers.get("x-http-method-override", head.method).upper()
    path = head.target.partition("?")[0][-200:].rstrip("/")
    if method == "GET" and head.query and _SENDS_BY_GET.search(path):
        return None
    if method != "POST":
        return method not in READ_METHODS
    if "xml" in head.media_type and (found := _XML_OPERATION.search(request.body, 0, _XML_BYTES)):
        return writes_by_name((found[1] or found[2]).decode())
    return _by_path(request, path) if _ANY_OF_THOSE.search(path.lower()) else True


def _by_path(request: Request, path: str) -> bool | None:
    """`/orders/search`, `/documents:runQuery`, `/files/list_folder`, `/shop.Orders/GetOrder`."""
    *_, before, last = ["", *re.split("[/:]", path)]
    parts = words(last) or [""]
    if ("batch" in path.lower() or last == "composite") and (methods := _batched(request)):
        return methods != {"GET"}
    if parts[-1] in _TAKES_SQL and (by_statement := writes_by_statement(request.fields)) is not None:
        return by_statement
    if parts[0] in _READ_VERBS or " ".join(parts[:2]) in _READ_PHRASES or f"{before}/{last}" in _READ_PHRASES:
        # `/folder/7/list` makes a list, and `/list-items` an item.
        is_a_noun = parts[0] == "list" and (any(map(str.isdigit, before)) or parts[1:2] == ["items"])
        is_a_noun = is_a_noun and not re.fullmatch(r"v?[0-9](\.[0-9])?", before)
        return is_a_noun or "or" in parts or "and" in parts
    return None if _UNCLEAR.intersection(parts) else True


def _batched(request: Request) -> set[str]:
    """The methods of the requests that it holds."""
    if request.body.lstrip().startswith(b"--") and request.is_whole:
        return {each.decode() for each in _PART_METHOD.findall(request.body)}
    body = obj(request.json)
    inner = objects(body.get("requests") or body.get("compositeRequest") or body.get("batchRequests"))
    return {str(each.get("method")).upper() for each in inner}
