"""Searching a text through its encodings, and changing only what was found.

A text may hold JSON, whose strings hold more JSON, a URL or XML, whose escapes hold more again; and a
stream may spread one such string over many events. Each layer is decoded and searched, and what is found
is traced back to the characters that spell it, so that the rest stays as it was, byte for byte.
"""

import html
import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import unquote_plus

from shepdog_sidecar.policy.masking.names import Secrecy
from shepdog_sidecar.policy.masking.strings import String, strings

MASK = "[masked]"
# Each layer reads its part of the text again. Whatever lies deeper is taken whole.
_MAX_DEPTH = 12
_MAX_URL_DEPTH = 3
# Of a shorter text, the full search costs little more.
_QUICK_LOOK = 1024

_BACKSLASH = re.compile(
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\[\"'\\/bfnrt]"
)
_PERCENT = re.compile(r"(?i)\+|%[0-7][0-9a-f]|%[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3}")
_PERCENT_RUN = re.compile(
    r"(?<![^\s&\"<>\0])(?:[^\s&\"<>\0%=]*+=(?=[^\s&\"<>\0%+]*+[%+])|(?=[^\s&\"<>\0%]*+%))([^\s&\"<>\0]++)"
)
_ENTITY = re.compile(r"&(?:quot|apos|amp|lt|gt|#\d{1,6}|#[xX][0-9a-fA-F]{1,5});")
_ENTITY_RUN = re.compile(r"(?<![^\"<>\0])([^\"<>\0&]*+&[^\"<>\0]++)")
_PLAIN_EVENT = re.compile(r'^(?:data: ?+|0:)(?:"(.*)"|(?![{\[])([^\r\n]+))\r?$', re.MULTILINE)
_INDIRECT = re.compile(r'\\|%|&|\+|data:|\n0:|\}\s*+\{|"candidates"')
_BEFORE_NUMBER = re.compile(r"(?:[\"']\s*:|[\[,])\s*\Z")
_AFTER_NUMBER = re.compile(r"\s*[,\]}]")


@dataclass(frozen=True, slots=True)
class Find:
    start: int
    end: int
    # As it reads inside `depth` layers of JSON strings.
    value: str
    # Free of URL and XML escapes too.
    plain: str
    # That of the name that gave it away, if one did.
    level: Secrecy = Secrecy.NONE
    depth: int = 0
    # Text that takes a JSON number's place needs quotes.
    is_number: bool = False
    # A later piece of a value that a stream spread over events. The first piece stands for all of it.
    is_rest: bool = False


class Seeker:
    """What to look for."""

    # No shorter text can hold it.
    shortest = 1

    def in_text(self, text: str, outside: str) -> Iterable[tuple[int, int, Secrecy]]:
        """`outside` is the text with its JSON strings blanked. Each of those comes here in its own turn."""
        raise NotImplementedError

    def may_be_in(self, text: str) -> bool:
        """A quick look at a text that has no escapes and no streams, to spare it the full one."""
        return any(self.in_text(text, text))

    def in_field(self, string: String, value: str) -> tuple[int, Secrecy] | None:
        """Where in a JSON value the part to be taken starts, if its name says that there is one."""
        return None


def escaped(text: str, depth: int) -> str:
    for _ in range(depth):
        text = json.dumps(text, ensure_ascii=False)[1:-1]
    return text


def unescaped(text: str, depth: int) -> str:
    for _ in range(depth):
        text = _unescape(text)
    return text


def masked(text: str, finds: Iterable[Find]) -> str:
    return rewritten(text, finds, lambda find: f'"{MASK}"' if find.is_number else MASK)


def rewritten(text: str, finds: Iterable[Find], replacement: Callable[[Find], str]) -> str:
    parts: list[str] = []
    position = 0
    for find in finds:
        parts += text[position : find.start], "" if find.is_rest else escaped(replacement(find), find.depth)
        position = find.end
    return "".join(parts) + text[position:]


class _Layer(NamedTuple):
    depth: int = 0
    urls: int = 0
    # Joining a stream reads its pieces a second time, so what was joined is not searched for streams.
    is_joined: bool = False

    def below(self, urls: int = 0, joins: bool = False) -> "_Layer":
        return _Layer(self.depth + 1, self.urls + urls, self.is_joined or joins)


_TOP = _Layer()


def search(text: str, seeker: Seeker, layer: _Layer = _TOP) -> list[Find]:
    """In order, and none overlaps another."""
    if len(text) < seeker.shortest:
        return []
    if layer.depth > _MAX_DEPTH:
        return [Find(0, len(text), text, text)]
    if len(text) > _QUICK_LOOK and not _INDIRECT.search(text) and not seeker.may_be_in(text):
        return []
    found = list(strings(text)) if '"' in text or "'" in text else []
    outside = _blanked(text, found)
    finds = [_flat(text, *each, in_json=bool(found)) for each in seeker.in_text(text, outside)]
    for string in found:
        finds += _in_string(text, string, seeker, layer)
    for pieces, is_escaped in () if layer.is_joined else _streams(text, found):
        finds += _in_stream(text, pieces, is_escaped, seeker, layer)
    if layer.urls < _MAX_URL_DEPTH:
        for runs, escapes, decode in _ENCODINGS if any(mark in outside for mark in "%&+") else ():
            for run in runs.finditer(outside):
                if escapes.search(run[1]):
                    inner = search(escapes.sub(decode, run[1]), seeker, layer.below(urls=1))
                    finds += _decoded_finds(text, run, inner, escapes, decode)
    return _merged(finds)


_Decode = Callable[[re.Match[str]], str]
_ENCODINGS: tuple[tuple[re.Pattern[str], re.Pattern[str], _Decode], ...] = (
    (_PERCENT_RUN, _PERCENT, lambda escape: unquote_plus(escape[0])),
    (_ENTITY_RUN, _ENTITY, lambda escape: html.unescape(escape[0])),
)
_SHORT_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


def _backslash(escape: re.Match[str]) -> str:
    letter = escape[0][1]
    return str(json.loads(f'"{escape[0]}"')) if letter == "u" else _SHORT_ESCAPES.get(letter, letter)


def _unescape(raw: str) -> str:
    return _BACKSLASH.sub(_backslash, raw) if "\\" in raw else raw


def _origin(raw: str, escapes: re.Pattern[str], decode: _Decode) -> Callable[[int], int]:
    """From a position in the decoded text to the one in `raw`."""
    ends, shifts = [], [0]
    for escape in escapes.finditer(raw):
        shifts.append(shifts[-1] + len(escape[0]) - len(decode(escape)))
        ends.append(escape.end() - shifts[-1])
    return lambda position: position + shifts[bisect_right(ends, position)]


def _blanked(text: str, found: list[String]) -> str:
    parts: list[str] = []
    position = 0
    for string in found:
        if not string.is_number:
            parts += text[position : string.start], "\0" * (string.end - string.start)
            position = string.end
    return "".join(parts) + text[position:]


def _flat(text: str, start: int, end: int, level: Secrecy, in_json: bool) -> Find:
    value = text[start:end]
    signed = start - (text[start - 1 : start] == "-")
    is_number = bool(
        value.isdigit()
        and (in_json or text.startswith("["))
        and _BEFORE_NUMBER.search(text, max(0, signed - 256), signed)
        and _AFTER_NUMBER.match(text, end)
    )
    if is_number:
        return Find(signed, end, text[signed:end], value, level, is_number=True)
    plain = html.unescape(value) if _ENTITY.search(value) else unquote_plus(value) if "%" in value else value
    return Find(start, end, value, plain, level)


def _in_string(text: str, string: String, seeker: Seeker, layer: _Layer) -> list[Find]:
    raw = text[string.start : string.end]
    value = _unescape(raw)
    if field := seeker.in_field(string, value):
        part = value[field[0] :]
        if string.is_number:
            return [Find(string.start, string.end, part, part, field[1], is_number=True)]
        inner = [Find(field[0], len(value), part, part, field[1])]
    elif string.is_number or not (inner := search(value, seeker, layer.below())):
        return []
    origin = _origin(raw, _BACKSLASH, _backslash)
    at = string.start
    return [
        replace(each, start=at + origin(each.start), end=at + origin(each.end), depth=each.depth + 1)
        for each in inner
    ]


def _decoded_finds(
    text: str, run: re.Match[str], inner: list[Find], escapes: re.Pattern[str], decode: _Decode
) -> Iterator[Find]:
    origin = _origin(run[1], escapes, decode) if inner else int
    for each in inner:
        start, end = run.start(1) + origin(each.start), run.start(1) + origin(each.end)
        yield replace(
            each, start=start, end=end, value=text[start:end], depth=each.depth if each.is_number else 0
        )


def _streams(text: str, found: list[String]) -> Iterator[tuple[list[tuple[int, int]], bool]]:
    """The spans of the pieces of each streamed text, and whether they are JSON strings."""
    streams: defaultdict[Hashable, list[tuple[int, int]]] = defaultdict(list)
    # Gemini can stream one array, where the others stream lines.
    in_array = bool(found) and text.lstrip().startswith("[") and '"candidates"' in text
    for string in found:
        if stream := string.stream(in_array):
            streams[stream].append((string.start, string.end))
    for event in _PLAIN_EVENT.finditer(text) if "\n" in text else ():
        streams[event.lastindex].append(event.span(event.lastindex or 0))
    return ((pieces, stream != 2) for stream, pieces in streams.items() if len(pieces) > 1)


def _in_stream(
    text: str, pieces: list[tuple[int, int]], is_escaped: bool, seeker: Seeker, layer: _Layer
) -> Iterator[Find]:
    values = [unescaped(text[start:end], is_escaped) for start, end in pieces]
    starts = [0, *accumulate(map(len, values))]
    origins: dict[int, Callable[[int], int]] = {}
    for find in search("".join(values), seeker, layer.below(joins=True)):
        first, last = bisect_right(starts, find.start) - 1, bisect_left(starts, find.end) - 1
        for index in range(first, last + 1):
            at, end = pieces[index]
            if index not in origins:
                origins[index] = _origin(text[at:end] if is_escaped else "", _BACKSLASH, _backslash)
            origin = origins[index]
            if values[index]:
                yield replace(
                    find,
                    start=at + origin(max(0, find.start - starts[index])),
                    end=at + origin(min(len(values[index]), find.end - starts[index])),
                    depth=find.depth + is_escaped,
                    is_rest=find.is_rest or index > first,
                )


def _merged(finds: list[Find]) -> list[Find]:
    kept: list[Find] = []
    for find in sorted(finds, key=lambda each: (each.start, -each.end, -each.is_number, -len(each.value))):
        if not kept or find.start >= kept[-1].end:
            kept.append(find)
        elif find.end > kept[-1].end:
            kept[-1] = replace(kept[-1], end=find.end, value="", is_number=False)
        elif find.level > kept[-1].level and find.value == kept[-1].value:
            kept[-1] = replace(kept[-1], level=find.level)
    return kept
