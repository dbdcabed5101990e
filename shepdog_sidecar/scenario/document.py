"""YAML as a tree that remembers the line of each value, read within fixed bounds."""

import difflib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from shepdog_sidecar.errors import UsageError

MAX_BYTES = 512 * 1024
# These hold with every alias written out, which is what stops an alias bomb.
_MAX_VALUES = 50_000
_MAX_DEPTH = 40

# Only what YAML 1.1 and 1.2 agree on is typed. So `on`, `no`, `007`, `1:30` and dates stay text.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,29})(\.[0-9]+([eE][-+][0-9]{1,2})?)?")
_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_QUOTE_IT = 'Put a value in quotes if it starts with {{, * or [, or holds ": " or " #".'
_PASTED = {
    "\t": "Indent with spaces, not tabs.",
    "\u00a0": "Replace the no-break spaces with plain ones.",
    "```": "Remove the Markdown fence.",
}


@dataclass(frozen=True)
class Node:
    # A scalar, a list of nodes, or a dict of them.
    value: Any
    origin: str
    line: int

    @property
    def place(self) -> str:
        return f"{self.origin}:{self.line}"

    def __getitem__(self, step: str | int) -> "Node":
        """The child; or, where the file has none, an empty node on this line."""
        if isinstance(self.value, dict) and step in self.value:
            return self.value[step]  # type: ignore[no-any-return]
        if isinstance(self.value, list) and isinstance(step, int) and step < len(self.value):
            return self.value[step]  # type: ignore[no-any-return]
        return replace(self, value=None)

    def listed(self) -> list["Node"]:
        """The items, where one item may stand for a list of one."""
        if self.value is None:
            return []
        return list(self.value) if isinstance(self.value, list) else [self]

    def named(self) -> dict[str, "Node"]:
        return dict(self.value) if isinstance(self.value, dict) else {}

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        return self.value

    def refuse(self, problem: str, remedy: str) -> UsageError:
        return UsageError(f"{self.place}: {problem}", remedy)


def nearest(word: str, known: Iterable[str]) -> str:
    """A remedy for a word that is not among the known ones."""
    choices = sorted(known)
    by_lower = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[close[0]]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from here."


def read(text: str, origin: str, kind: str = "scenario") -> Node:
    if len(text) > MAX_BYTES:
        raise UsageError(f"{origin} is over the limit of {MAX_BYTES:,} bytes", "Give a smaller file.")
    try:
        return _Reader(yaml.parse(text, Loader=yaml.SafeLoader), origin).document(kind)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        number = mark.line + 1 if mark else 1
        near = "\n".join(text.split("\n")[max(0, number - 2) : number])
        remedy = next((words for sign, words in _PASTED.items() if sign in near), _QUOTE_IT)
        raise UsageError(f"{origin}:{number}: this is not YAML: {error.problem}", remedy) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UsageError(f"{origin}:{line}: YAML allows no control character", "Remove it.") from error
    except (ValueError, OverflowError) as error:
        raise UsageError(
            f"{origin}: an escape or a number in it is out of range", "Correct it, or use single quotes."
        ) from error


def write(node: Node) -> str:
    return yaml.safe_dump(node.plain(), sort_keys=False, width=110)


class _Reader:
    def __init__(self, events: Iterator[Any], origin: str) -> None:
        self._events = events
        self._origin = origin
        self._anchors: dict[str, Node] = {}
        self._values = 0
        self._characters = 0

    def document(self, kind: str) -> Node:
        documents = [
            self._node(next(self._events), 0)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        documents = [each for each in documents if each.value is not None]
        if not documents:
            start = "`scenarios NAME` prints" if kind == "scenario" else "the docs show"
            raise UsageError(f"{self._origin} is empty", f"Start from one that {start}.")
        if len(documents) > 1:
            raise documents[1].refuse("a second YAML document starts here", f"Keep one {kind} to a file.")
        return documents[0]

    def _node(self, event: Any, depth: int) -> Node:
        here = Node(None, self._origin, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise here.refuse(f"the alias *{event.anchor} has no anchor before it", _QUOTE_IT)
            self._count(self._anchors[event.anchor], here, depth)
            return self._anchors[event.anchor]
        if event.tag:
            raise here.refuse(f"the YAML tag {event.tag} has no meaning here", "Remove it, or use quotes.")
        if isinstance(event, yaml.ScalarEvent):
            if not event.style and event.value.startswith(("“", "‘")):
                raise here.refuse("a curly quote does not quote", 'Use a straight one: "')
            node = replace(here, value=_text(event.value, here) if event.style else _typed(event.value))
            self._count(node, here, depth)
        else:
            self._count(here, here, depth)
            if isinstance(event, yaml.MappingStartEvent):
                node = replace(here, value=self._mapping(depth + 1, bool(event.flow_style)))
            else:
                node = replace(here, value=self._sequence(depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _sequence(self, depth: int) -> list[Node]:
        return [self._node(event, depth) for event in self._until_end()]

    def _mapping(self, depth: int, in_braces: bool) -> dict[str, Node]:
        found: dict[str, Node] = {}
        for event in self._until_end():
            here = Node(None, self._origin, event.start_mark.line + 1)
            if not isinstance(event, yaml.ScalarEvent):
                raise here.refuse("a key must be text", _QUOTE_IT)
            key = _text(event.value, here)
            if key == "<<" and not event.style:
                raise here.refuse("the merge key << is not supported", "Use `extends`, or a plain alias.")
            if key in found:
                raise here.refuse(f"the key {key!r} is already on line {found[key].line}", "Keep one.")
            if not event.style and re.search("^\u00a0|:\u00a0", key):
                raise here.refuse("a no-break space is not a space", _PASTED["\u00a0"])
            value = next(self._events)
            # YAML reads `{note: Sorry, try later}` as two keys, the second with no value.
            if in_braces and value.start_mark.index == value.end_mark.index:
                raise here.refuse(f"the key {key!r} has no value", "Put a text that holds a comma in quotes.")
            found[key] = replace(self._node(value, depth), line=here.line)
        return found

    def _count(self, node: Node, here: Node, depth: int) -> None:
        self._values += 1
        self._characters += len(node.value) if isinstance(node.value, str) else 0
        if depth > _MAX_DEPTH:
            raise here.refuse(f"values nest more than {_MAX_DEPTH} deep", "Flatten them.")
        if self._values > _MAX_VALUES or self._characters > MAX_BYTES:
            raise here.refuse("the file is too large once its aliases are written out", "Use fewer values.")
        if isinstance(node.value, dict):
            self._characters += sum(map(len, node.value))
        if isinstance(node.value, dict | list):
            for child in node.named().values() if isinstance(node.value, dict) else node.value:
                self._count(child, here, depth + 1)


def _text(escaped: str, here: Node) -> str:
    """JSON spells an emoji as two escapes, which YAML leaves apart."""
    try:
        return escaped.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError as error:
        raise here.refuse(
            "an escape gives only half of a character", "Write the character itself."
        ) from error


def _typed(text: str) -> Any:
    return json.loads(text) if _NUMBER.fullmatch(text) else _WORDS.get(text, text)
