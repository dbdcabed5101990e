"""Named values in all that is not JSON: queries, forms, headers, command lines, logs, XML and multipart."""

import re
from collections.abc import Iterator

from shepdog_sidecar.policy.masking.names import (
    NAME_PARTS,
    SCHEME,
    Secrecy,
    hides,
    is_credential,
    is_label,
    secrecy,
    secrecy_within,
)

Field = tuple[int, int, Secrecy]

_ANY_NAME = re.compile(f"{NAME_PARTS}|bearer |-u |--user")
_NAME_END = re.compile(
    rf"(?i:{NAME_PARTS})[\w.%\[\]-]{{0,24}}+(?P<joint>[\"']?+[ \t]*+(?:=>|:=|[=:])[ \t]*+|[ \t]++)", re.ASCII
)
_NAME_START = re.compile(r"[\w.%\[\]-]*+", re.ASCII)
_QUOTED = re.compile(r"\"([^\"\n]*+)\"|'([^'\n]*+)'")
_IN_QUERY = re.compile(r"[^\s&\"<>\\#\0]*+")
_IN_PROSE = re.compile(r"[^\s&\"'`<>\\,;\0]*+")
_COOKIES = re.compile(r"[\w.-]++=[^\r\n\"'<>\\\0]*+")
_FORM = re.compile(r"[\w.%\[\]-]++=[^&\n]*+(?:&[\w.%\[\]-]++=[^&\n]*+)++")
_IN_FORM = re.compile(r"[^&]*+")
_UNNAMED = re.compile(
    r"\b[Bb]earer +([\w.~+/=-]{12,}+)|(?<!\S)(?:-u|--user)[ =][\"']?[\w.@-]{1,128}+:([^\s\"'\\\0]++)"
)
# A value is judged by its start, so that a text of nothing but names is not read again for each.
_JUDGED = 256

_TAG = re.compile(
    r"<(?P<closes>/?)(?P<name>[\w:.-]{1,80}+)(?P<attributes>[^<>]*+)>\s*+"
    r"(?:<!\[CDATA\[(?P<data>.*?)(?:\]\]>\s*+|\Z)|(?P<text>[^<]*+))",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"\s([\w:-]{1,40}+)=(?:\"([^\"]*+)\"|'([^']*+)')")
_PART = re.compile(r"^(--[^\r\n]{1,80}+)\r?\n((?:[^\r\n]{1,512}+\r?\n){1,8}+)\r?\n", re.MULTILINE)
_PART_NAME = re.compile(r"(?i)^content-disposition:.*?\bname=\"?([^\";\r\n]+)", re.MULTILINE)


def has_names(text: str) -> bool:
    return bool(_ANY_NAME.search(text.lower()))


def fields(text: str, outside: str) -> Iterator[Field]:
    """`outside` is the text with the strings of any JSON in it blanked, since those are searched apart."""
    if not has_names(outside) and not ("<" in outside or "--" in outside):
        return
    yield from _pairs(text, outside)
    for found in _UNNAMED.finditer(outside):
        value = found[found.lastindex or 0]
        if is_credential(value) if found[1] else hides(Secrecy.ALWAYS, value) and not value.isdigit():
            yield *found.span(found.lastindex or 0), Secrecy.IF_ONE_WORD
    if "</" in outside or "/>" in outside:
        yield from _elements(text, outside)
    yield from _parts(text, outside)


def _pairs(text: str, outside: str) -> Iterator[Field]:
    is_form = bool(_FORM.fullmatch(outside))
    position = 0
    while found := _NAME_END.search(outside, position):
        position = found.end()
        before = _NAME_START.match(outside[max(0, found.start() - 64) : found.start()][::-1])
        start = found.start() - (before.end() if before else 0)
        name, joint = outside[start : found.start("joint")], found["joint"]
        if not (level := secrecy(name)) or (joint.isspace() and not name.startswith("-")):
            continue
        if quoted := _QUOTED.match(outside, position):
            span = _after_scheme(text, quoted.start() + 1), quoted.end() - 1
            value = text[span[0] : span[1]]
            # In `"password=" + value + "&"` the quote closes a string.
            if hides(level, value) and value == value.strip():
                yield *span, level
                position = quoted.end()
        elif field := _unquoted(outside, start, name, joint, level, is_form):
            yield field
            position = field[1]


def _after_scheme(text: str, position: int) -> int:
    scheme = SCHEME.match(text, position)
    return scheme.end() if scheme else position


def _unquoted(text: str, at: int, name: str, joint: str, level: Secrecy, is_form: bool) -> Field | None:
    start = _after_scheme(text, at + len(name) + len(joint))
    in_query = joint == "=" and (at == 0 or text[at - 1] in "?&#")
    pattern = (_IN_FORM if is_form else _IN_QUERY) if in_query else _IN_PROSE
    is_cookies = (
        name.lower().endswith("cookie")
        and not in_query
        and bool(_COOKIES.match(text, start, start + _JUDGED))
    )
    pattern = _COOKIES if is_cookies else pattern
    value = found[0] if (found := pattern.match(text, start, start + _JUDGED)) else ""
    is_code = bool(re.search(r"[()\[{]", value)) or text.startswith(",", start + len(value))
    is_sure = in_query or is_cookies or (joint == "=" and not is_code)
    if not is_sure and len(value) < _JUDGED and not value.endswith("[masked]"):
        value = value.rstrip(".:!?)]}")
    if not hides(level, value) or not (is_sure or is_credential(value)) or value[0] in "[{=":
        return None
    if len(value) == _JUDGED and (found := pattern.match(text, start)):
        value = found[0]
    if value.endswith("'") and "'" not in value[:-1]:
        # It closes the quotes that a URL stands in.
        value = value[:-1]
    return (start, start + len(value), level) if value else None


def _elements(text: str, outside: str) -> Iterator[Field]:
    holder, held, label = "", Secrecy.NONE, ""
    for tag in _TAG.finditer(text):
        name = tag["name"]
        if outside[tag.start()] != "<":
            continue
        if tag["closes"]:
            held = Secrecy.NONE if name == holder else held
            continue
        local = name.rpartition(":")[2]
        attributes = {each[1].lower(): each for each in _ATTRIBUTE.finditer(text, *tag.span("attributes"))}
        names = [each[2] or each[3] or "" for key, each in attributes.items() if is_label(key)]
        names += [label] if local.lower() == "value" else []
        level = max([secrecy_within(held, local), *map(secrecy, names)])
        if (given := attributes.get("value")) and hides(level, given[2] or given[3] or ""):
            yield *given.span(given.lastindex or 0), level
        group = "text" if tag["data"] is None else "data"
        value = tag[group].rstrip()
        if text.startswith(f"</{name}", tag.end()):
            label = value if is_label(local) else label
            if hides(level, value):
                yield tag.start(group), tag.start(group) + len(value), level
        elif not (value or held or tag["attributes"].endswith("/")) and level >= Secrecy.IF_ONE_WORD:
            holder, held = name, level


def _parts(text: str, outside: str) -> Iterator[Field]:
    position = 0
    while part := _PART.search(text, position):
        position = part.end()
        name = _PART_NAME.search(part[2])
        if name and outside[part.start()] == "-" and (level := secrecy(name[1])):
            end = text.find(f"\n{part[1]}", position - 1)
            value = text[position : end if end >= 0 else None].removesuffix("\r")
            if hides(level, value):
                yield position, position + len(value), level
            position += len(value)
