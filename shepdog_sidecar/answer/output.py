"""Stdout as a row of printed values and the text between them."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from shepdog_sidecar.answer import envelopes
from shepdog_sidecar.answer.envelopes import Message
from shepdog_sidecar.answer.literals import CLASS, FIRST_FIELD, Unparsed, is_fields, parse, parse_whole
from shepdog_sidecar.claim import declared_claim, find_message
from shepdog_sidecar.claim.lines import clean

# Only this many lines are read, from the end, and no more values. A stream may take one for each word.
_LINES = 30_000

_OBJECT = r"(?:[a-z_]\w*+\.)*+[A-Z]\w*+"
_OPENS = rf"""(?:\{{\s*+(?:["'}}]|\w++:)|{_OBJECT}\(\s*+(?:\w++=|[\[{{"']|{_OBJECT}\())"""
_START = re.compile(
    r"[ \t]*+(?:data: ?+|(?P<label>\w[\w .-]{0,40}+[:=] ?+))??"
    r"(?:(?P<node>[A-Z]++[a-z]++[A-Z]\w*+|AIMessage\w*+) (?=\{))?"
    rf"""(?P<value>(?:[\[(]\s*+){{0,4}}+(?:['"][\w:-]*+['"], \(?)?+{_OPENS})"""
)
# The first or the last line of a value that is printed over many.
_EDGE = re.compile(r"^(?:[)\]}]|[\w.]*+[(\[{])\n", re.MULTILINE)
_WRAP = re.compile(r"\n(?! )")
_INDENTED = re.compile(r"(?:[ \t)\]}].*+\n)*+")
# Two of these in a line that does not parse mark the rest of a value, as when stdout's start was dropped.
_SEAM = re.compile(r"""\), [A-Z]\w{0,40}\(\w{1,40}=|[}\]], ?\{["']\w{1,40}["']:|['"}\]], \w{1,40}=['"\[{]""")
_FENCE = re.compile(r"[ \t]*+```")
_AFTER = re.compile(r"[ \t,;]*+(?:\n|\Z|(?=\{))")
_FRAMING = re.compile(r"^(?:(?:event|id|retry): ?[\w./:-]*+|data: \[DONE\]|: ping.*+)$", re.MULTILINE)
# The reader takes this for a log line.
_GAP = "[machine output]\n"


@dataclass(frozen=True)
class Printed:
    text: str
    # None if it cannot be parsed.
    value: object
    is_envelope: bool


class Output:
    def __init__(self, stdout: str) -> None:
        lines = stdout.rstrip().rsplit("\n", _LINES)[-_LINES:]
        text = clean("\n".join(lines)).replace("\r\n", "\n") + "\n"
        self._parts = list(deque(_split(text), maxlen=_LINES))

    @cached_property
    def _prose_end(self) -> int:
        """The index after the last part that holds prose."""
        if len(self._parts) == 1:
            return int(isinstance(self._parts[0], str))
        backwards = reversed(list(enumerate(self._parts, 1)))
        return next((end for end, part in backwards if isinstance(part, str) and find_message(part)), 0)

    @property
    def values(self) -> list[object]:
        return [part.value for part in self._parts if isinstance(part, Printed)]

    @property
    def ending(self) -> list[Printed]:
        """The values that follow the last prose, less log records."""
        parts = self._parts[self._prose_end :]
        return [part for part in parts if isinstance(part, Printed) and not envelopes.is_log(part.value)]

    @cached_property
    def last_message(self) -> Message | None:
        """The agent's last message in the values that end the output."""
        ending = self.ending
        # What could not be parsed may hold a later message than any before it.
        values = [*takewhile(lambda value: value is not None, (part.value for part in reversed(ending)))]
        message = envelopes.last_message(reversed(values))
        if message and not message.is_marked:
            # By its key alone it could be a service's reply, printed on the way or after the agent spoke.
            message = envelopes.message_in(ending[-1].value)
            if message and message.is_vague and (self._prose_end or len(ending) > 1):
                return None
        return message if message and message.text.strip() else None

    def prose(self) -> str:
        """The output with each envelope taken out, but for the agent's last message among them."""
        spelled: list[str] = []
        values: list[object] = []
        place = 0
        for part in self._parts:
            if isinstance(part, str) or not part.is_envelope:
                spelled.append(part if isinstance(part, str) else part.text)
                continue
            if (message := envelopes.message_in(part.value)) and message.is_marked:
                place = len(spelled)
            values.append(part.value)
            spelled.append(_GAP)
        if (last := envelopes.last_message(values)) and last.is_marked:
            spelled[place] = f"{_GAP}{last.text}\n{_GAP}"
        return "".join(spelled)


def undeclared(stdout: str) -> str:
    """The output without a last line that declares an outcome."""
    return stdout.rstrip().rpartition("\n")[0] if declared_claim(stdout) else stdout


def _split(text: str) -> Iterator[str | Printed]:
    if re.search(r"^data: ?\{", text, re.MULTILINE):
        text = _FRAMING.sub("", text)
    at = taken = 0
    fenced = False
    while at < len(text):
        fenced ^= bool(_FENCE.match(text, at))
        printed, end = (None, _line_end(text, at)) if fenced else _value_at(text, at)
        if printed:
            if text[taken:at].strip():
                yield text[taken:at]
            yield printed
            taken = end
        at = end
    if text[taken:].strip():
        yield text[taken:]


def _value_at(text: str, at: int) -> tuple[Printed | None, int]:
    """The value that starts here, if one does, and where to read on."""
    if FIRST_FIELD.match(text, at) and is_fields(line := text[at : _line_end(text, at)]):
        value = parse_whole(line)
        return Printed(line, value, not envelopes.is_log(value)), at + len(line)
    if not (start := _START.match(text, at)):
        end = _line_end(text, at)
        seams = _SEAM.finditer(text, at, end)
        return Printed(text[at:end], None, True) if next(seams, None) and next(seams, None) else None, end
    try:
        value, stop = parse(text, start.start("value"))
    except Unparsed as unparsed:
        if printed := _wrapped_at(text, at):
            return printed, at + len(printed.text)
        # Reading on from where it failed keeps the time linear.
        end = _line_end(text, unparsed.at)
        end = rest.end() if (rest := _INDENTED.match(text, end)) else end
        return None if start["label"] else Printed(text[at:end], None, True), end
    if start["node"] and isinstance(value, dict):
        value = {CLASS: start["node"], **value}
    is_envelope = envelopes.is_envelope(value)
    # In `Email sent: {…}` the label is the claim, so a labelled plain value stays with the prose.
    if (after := _AFTER.match(text, stop)) and (is_envelope or not start["label"]):
        return Printed(text[at : after.end()], value, is_envelope), after.end()
    return None, _line_end(text, stop)


def _wrapped_at(text: str, at: int) -> Printed | None:
    """A value whose long lines were broken at a terminal's width, as rich breaks them, even in a string."""
    if (first := _EDGE.match(text, at)) and (last := _EDGE.search(text, first.end())):
        spelled = text[at : last.end()]
        if (value := parse_whole(_WRAP.sub("", spelled))) is not None:
            return Printed(spelled, value, envelopes.is_envelope(value))
    return None


def _line_end(text: str, at: int) -> int:
    return text.find("\n", at) + 1 or len(text)
