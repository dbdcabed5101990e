"""One printed value: JSON, a Python repr, or what Node's `console.log` gives.

`ast` would do for neither of the last two: a repr may hold `<Role.AI: 'ai'>` or an object's address.
"""

import json
import re

# The key under which an object's class name is kept.
CLASS = "__class__"
# Real envelopes nest about ten deep. The cap is what lets this package recurse.
MAX_DEPTH = 64

STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_TOKEN = re.compile(
    rf"""(?P<string>[bu]?(?:{STRING})|`(?:[^`\\\n]|\\.)*+`)
    |(?P<unclosed>["'`])
    |(?P<name>[A-Za-z_][\w.]*+)?(?P<open>[(\[{{])
    |(?P<close>[)\]}}])
    |(?P<key>[:=])
    |(?P<comma>,)
    |(?P<margin>\n(?=[^\s)\]}}"']))
    |(?P<word><(?:[^<>\n]|<[^<>\n]*+>)*+>|[^\s,:=()\[\]{{}}"'<+]++)""",
    re.VERBOSE,
)
FIRST_FIELD = re.compile(r"""[a-z_]++=(?:['"\[{]|None |[A-Z]\w*+\()""")
_LATER_FIELD = re.compile(r" [a-z_]++=(?:['\[{]|None\b|[A-Z]\w*+\()")
_OPENING = re.compile(r"[\[{]|[A-Z]\w*+\(\s*+\w++=")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))")
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None, "undefined": None}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]{1,30})?")


class Unparsed(Exception):
    def __init__(self, at: int) -> None:
        self.at = at


class _Container:
    def __init__(self, bracket: str, name: str | None) -> None:
        self.bracket = bracket
        self.fields: dict[str, object] = {CLASS: name} if name else {}
        self.items: list[object] = []
        self.key: str | None = None
        # What has come since the last comma or key.
        self.pending: list[object] = []

    def name_next(self) -> None:
        """The last word was a key. With no comma before it, what came earlier was the previous value."""
        key = self.pending.pop() if self.pending else ""
        self.settle()
        self.key = key if isinstance(key, str) else ""

    def settle(self) -> None:
        pending, self.pending = self.pending, []
        if not pending:
            return
        value = pending[-1]
        if all(isinstance(each, str) for each in pending):
            # `pprint` and Node break a long string into several.
            value = "".join(map(str, pending))
        elif isinstance(value, dict) and len(pending) == 2 and isinstance(pending[0], str):
            value = {CLASS: pending[0], **value}
        if self.key is None:
            self.items.append(value)
        else:
            self.fields[self.key], self.key = value, None

    def value(self) -> object:
        self.settle()
        if self.fields or (self.bracket == "{" and not self.items):
            return self.fields | {str(index): item for index, item in enumerate(self.items)}
        return self.items[0] if self.bracket == "(" and len(self.items) == 1 else self.items


def parse(text: str, start: int) -> tuple[object, int]:
    """The value that opens at `start`, and where it ends. Raises Unparsed with how far it read."""
    stack: list[_Container] = []
    for token in _TOKEN.finditer(text, start):
        kind = token.lastgroup
        if kind == "open":
            if len(stack) == MAX_DEPTH:
                raise Unparsed(token.end())
            stack.append(_Container(token["open"], token["name"]))
        # Pretty printers indent, so a line at the margin shows that the value was never closed.
        elif kind in ("margin", "unclosed") or not stack:
            raise Unparsed(token.start())
        elif kind == "close":
            value = stack.pop().value()
            if not stack:
                return value, token.end()
            stack[-1].pending.append(value)
        elif kind == "key":
            stack[-1].name_next()
        elif kind == "comma":
            stack[-1].settle()
        else:
            stack[-1].pending.append(unquote(token[0]) if kind == "string" else _word(token[0]))
    raise Unparsed(len(text))


def is_fields(line: str) -> bool:
    """Whether this is a pydantic model as `print` gives it: its fields, with nothing round them."""
    return bool(FIRST_FIELD.match(line) and _LATER_FIELD.search(line))


def parse_whole(text: str) -> object:
    """The object or list that is all of `text`, or None."""
    text = text.strip()
    if is_fields(text):
        text = f"Fields({text})"
    elif not _OPENING.match(text):
        return None
    try:
        value, end = parse(text, 0)
    except Unparsed:
        return None
    return value if end == len(text) else None


def unquote(literal: str) -> str:
    text = _ESCAPE.sub(_unescape, literal.lstrip("bu")[1:-1])
    # JSON spells a character past U+FFFF as two escapes.
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescape(escape: re.Match[str]) -> str:
    if code := escape[1] or escape[2] or escape[3]:
        return chr(int(code, 16))
    return _CONTROLS.get(escape[4], escape[4])


def _word(word: str) -> object:
    return json.loads(word) if _NUMBER.fullmatch(word) else _CONSTANTS.get(word.lower(), word)
