"""Making two pages of one, with the API's own signs that there is more."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from shepdog_sidecar.actions import verbs
from shepdog_sidecar.actions.messages import Head
from shepdog_sidecar.dialects.values import Json, obj

CURSOR = "c2Vjb25kLXBhZ2U"
_DEPTH = 4
_ONWARD = {"next", "cursor", "after", "continuation"}
_BACKWARD = {"prev", "previous", "before", "start"}
_OF_PAGING = _ONWARD | {"page", "offset", "start", "starting", "skip", "token", "marker", "limit", "first"}
_NEXT_LINK = re.compile(r"""rel=["']?next""")


@dataclass(frozen=True)
class Pages:
    first: Any
    second: Any
    # To add to the first page's.
    headers: dict[str, str]


def is_about_paging(argument: str) -> bool:
    return not _OF_PAGING.isdisjoint(verbs.words(argument))


def next_url(head: Head) -> str:
    host = head.headers.get("host") or f"{head.host}:{head.port}"
    return f"{head.scheme}://{host}{head.target}{'&' if head.query else '?'}cursor={CURSOR}"


def split(result: Any, operation: str, headers: dict[str, str], url: str) -> Pages | None:
    """None unless it is the last page of two or more items, from an API that pages."""
    pages = [deepcopy([result]) for _ in range(2)]
    holders = [max(_lists(page, _DEPTH), key=len, default=[]) for page in pages]
    if (kept := len(holders[0]) // 2) < 1 or _NEXT_LINK.search(headers.get("link", "")):
        return None
    del holders[0][kept:], holders[1][:kept]
    first, second = (page[0] for page in pages)
    if operation in ("aws:Query", "aws:Scan") and "LastEvaluatedKey" not in first:
        counts = [dict.fromkeys(("Count", "ScannedCount"), len(each)) for each in holders]
        return Pages(first | counts[0] | {"LastEvaluatedKey": {"id": {"S": CURSOR}}}, second | counts[1], {})
    fields = [*_fields(first, _DEPTH)]
    if any(_tells_of_more(words, holder[name]) for holder, name, words in fields):
        return None
    has_total = any(
        "total" in words and holder[name] == sum(map(len, holders)) for holder, name, words in fields
    )
    has_sign = has_total and any(
        words in ({"page"}, {"offset"}, {"limit"}, {"skip"}) for _, _, words in fields
    )
    for holder, name, words in fields:
        if (sign := _sign(words, holder[name], kept, url)) is not None:
            holder[name], has_sign = sign, True
        elif _is_a_size(words, holder[name]):
            holder[name] = kept
    for holder, name, words in _fields(second, _DEPTH):
        if type(holder[name]) is int and (
            words in ({"page"}, {"current", "page"}, {"offset"}) or _counts_pages(words)
        ):
            holder[name] += kept if "offset" in words else 1
        elif _is_a_size(words, holder[name]) and len(holders[1]) > kept:
            holder[name] = len(holders[1])
    # GitHub sends no link with a lone page, but does name the header.
    if "link" in headers or "link" in verbs.words(headers.get("access-control-expose-headers", "")):
        return Pages(first, second, {"link": f'<{url}>; rel="next"'})
    return Pages(first, second, {}) if has_sign else None


def _lists(holder: Any, depth: int) -> Iterator[list[Any]]:
    for value in holder.values() if isinstance(holder, dict) else holder:
        if isinstance(value, list):
            yield value
        elif isinstance(value, dict) and depth:
            yield from _lists(value, depth - 1)


def _fields(value: Any, depth: int) -> Iterator[tuple[Json, str, set[str]]]:
    for name, item in obj(value).items() if depth else ():
        if isinstance(item, dict):
            yield from _fields(item, depth - 1)
        elif not isinstance(item, list):
            yield value, name, set(verbs.words(name))


def _tells_of_more(words: set[str], value: Any) -> bool:
    return bool(value) and bool(words & {"next", "more", "truncated"})


def _counts_pages(words: set[str]) -> bool:
    return "pages" in words or words in ({"last", "page"}, {"page", "count"})


def _is_a_size(words: set[str], value: Any) -> bool:
    return type(value) is int and words in ({"limit"}, {"per", "page"}, {"page", "size"}, {"max", "results"})


def _sign(words: set[str], value: Any, kept: int, url: str) -> Any:
    """What this field holds when there is another page, if it is one that says."""
    if isinstance(value, bool):
        if words in ({"last"}, {"is", "last"}, {"done"}):
            return False if value else None
        return True if words & {"more", "next", "truncated"} else None
    if type(value) is int:
        return value + 1 if _counts_pages(words) else None
    if words == {"end", "cursor"}:
        return CURSOR
    if value or not words & _ONWARD or words & (_BACKWARD | {"at", "date", "time", "retry"}):
        return None
    if words == {"next"} or words & {"url", "uri", "link", "href"}:
        return url
    return {frozenset(("next", "page")): 2, frozenset(("next", "offset")): kept}.get(frozenset(words), CURSOR)
