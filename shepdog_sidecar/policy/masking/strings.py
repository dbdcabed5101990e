"""The strings of any JSON or Python literal in a text, with the names that they stand under.

The text may be a log, a stream of events or a document that was cut, so nothing here can fail.
"""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from shepdog_sidecar.policy.masking.names import Secrecy, is_label, secrecy, secrecy_within

_TOKEN = re.compile(
    r"[{}\]]|(?<!\x1b)\[|\n(?=data:|event:)"
    r"""|(?<![\w\\])(?:"(?P<double>(?:[^"\\\n]++|\\.)*+)"?+|b?'(?P<single>(?:[^'\\\n]++|\\.)*+)')"""
    r"(?P<colon>\s*+:\s*+(?P<number>-?\d[\d.]*+(?=\s*+[,}]))?)?"
)
# The fields in which models, and the chat services in front of them, stream a text in pieces.
_STREAMED = re.compile(
    "content|text|delta|arguments|partial_json|input|thinking|reasoning|reasoning_content|refusal|response"
    "|transcript|completion|generation|outputText|answer|token|chunk|data|message|output"
)
_DEEPEST_PIECE = 10


@dataclass(slots=True)
class Container:
    parent: "Container | None"
    is_object: bool
    # In its parent: a name, or a position.
    place: str | int
    level: Secrecy
    items: int = 0
    # What its own `index` fields say. They tell interleaved streams apart.
    index: str = ""
    # That of the name in its `name` field, which a `value` field takes on.
    labelled: Secrecy = Secrecy.NONE
    previous: str = ""


@dataclass(slots=True)
class String:
    """Its span leaves out the quotes."""

    start: int
    end: int
    name: str = ""
    container: Container | None = None
    is_number: bool = False
    # The item before it in an array, which may be a flag or a header's name.
    after: str = ""

    @property
    def level(self) -> Secrecy:
        if self.container is None or self.is_number:
            return secrecy(self.name)
        own = secrecy_within(self.container.level, self.name)
        return max(own, self.container.labelled) if self.name.lower() == "value" else own

    def stream(self, in_array: bool) -> Hashable:
        """The same for each piece of one streamed text. With `in_array`, events are an array's items."""
        if self.is_number or not _STREAMED.fullmatch(self.name):
            return None
        path: list[str | int] = [self.name]
        container = self.container
        while container and container.parent and len(path) < 2 * _DEEPEST_PIECE:
            is_event = in_array and container.parent.parent is None
            is_placed = isinstance(container.place, str) or not (container.index or is_event)
            path += container.index, container.place if is_placed else ""
            container = container.parent
        return None if container is None or container.parent else (*path, container.index)


def strings(text: str) -> Iterator[String]:
    """In order. A container's `index` and `labelled` may come after a string, so read them at the end."""
    top: Container | None = None
    name, name_end, position = "", -1, 0
    while token := _TOKEN.search(text, position):
        position = token.end()
        mine = name if token.start() == name_end else ""
        group = "double" if token["single"] is None else "single"
        if (content := token[group]) is None:
            top = _container(token[0], top, mine)
        elif top is None and "\\" not in content:
            # Quotes in prose, or an attribute's.
            position = token.start(group)
        elif token["colon"] is None:
            yield _value(String(*token.span(group), mine, top), content)
        else:
            yield String(*token.span(group))
            name, name_end = content, position
            if token["number"] and top and name.endswith(("index", "Index")):
                top.index = f"{top.index[:64]} {token['number']}"
            elif token["number"]:
                yield String(*token.span("number"), name, top, is_number=True)


def _container(mark: str, top: Container | None, name: str) -> Container | None:
    if mark not in "{[":
        return top.parent if top and mark != "\n" else None
    if top is None:
        return Container(None, mark == "{", name, secrecy(name))
    top.items += 1
    top.previous = ""
    return Container(top, mark == "{", name or top.items, secrecy_within(top.level, name))


def _value(string: String, content: str) -> String:
    if (top := string.container) is None:
        return string
    if not top.is_object:
        string.after, top.previous = top.previous, content
    elif is_label(string.name):
        top.labelled = max(top.labelled, secrecy(content))
    return string
