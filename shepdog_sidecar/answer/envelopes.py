"""Whose words are whose in a printed value. It goes by the names that APIs and frameworks share."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

from shepdog_sidecar.answer.literals import CLASS, MAX_DEPTH, parse_whole

Fields = dict[str, Any]


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Keys whose value says what an object is, and the words in it that say whose.
_KINDS = (CLASS, *_names("role type kind part_kind object event author sender"))
_AGENTS = frozenset(_names("assistant ai agent model bot"))
_OTHERS = frozenset(
    _names("tool function command mcp call search action observation human user system developer request")
    + _names("reasoning thinking thought error log todo title")
)
_AGENTS_KINDS = frozenset(
    _names("result result_message run_result text output_text text_delta content_block_delta")
    + _names("response_output_text_delta")
)
_OTHERS_FLAGS = _names("tool tool_call_id tool_use_id call_id parent_tool_use_id is_error thought")
_LOG_KEYS = frozenset(_names("level levelname severity lvl logger"))
# What stands under a key with one of these words is never the message.
_ASIDE = frozenset(
    _names("tool tools function input args arguments prompt instructions intermediate observation")
    + _names("observations stdout stderr thinking reasoning thought metadata usage error errors sources")
    + _names("source context documents logprobs annotations citations")
)
# A model may well have written these, but not as its report.
_PRODUCTS = frozenset(_names("title subject body draft name suggestion suggestions query question task plan"))

# Where a message stands, the surest first. A service's receipt has the vaguer ones too.
_REPLIES = _names(
    "final_answer final_output final_response final_message last_agent_message answer reply response"
    " output_text output completion generated_text"
)
_VAGUE = _names("result content text message summary delta")
_TEXTS = _REPLIES + _VAGUE
_PARTS = _names("content parts artifacts")
_WRAPPERS = (*_TEXTS, *_names("data parts"))
# Keys under which only an agent's words stand.
_OWN = _names("artifacts artifact choices")
_STEPS = frozenset(_names("steps messages events trace history calls actions transcript trajectory"))
_STATUS = _names("status status_code code state")
_WELL = ("ok", "success", "completed", "done", 200)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@dataclass(frozen=True)
class Message:
    text: str
    path: tuple[str, ...]
    # A role or a type says that it is the agent's. Otherwise only its key's name does.
    is_marked: bool
    # One of the pieces in which a message streams.
    is_piece: bool = False

    @property
    def is_vague(self) -> bool:
        return not self.is_marked and _plain(self.path[-1]) not in _REPLIES


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    """`finalOutput` and `final-output` as `final_output`."""
    return "_".join(_WORD.findall(name)).lower()


def _words(name: str) -> list[str]:
    return _plain(name).split("_")


def _kinds(fields: Fields) -> list[str]:
    return [kind[:80] for key in _KINDS if isinstance(kind := fields.get(key), str)]


def _owner(fields: Fields) -> Literal["agent", "other"] | None:
    kinds = _kinds(fields)
    words = {word for kind in kinds for word in _words(kind)}
    if words & _OTHERS or any(fields.get(flag) for flag in _OTHERS_FLAGS) or is_log(fields):
        return "other"
    if {"content", "tool_calls"} <= fields.keys():
        return "agent"
    return "agent" if words & _AGENTS or not _AGENTS_KINDS.isdisjoint(map(_plain, kinds)) else None


def _is_aside(key: str) -> bool:
    return not _ASIDE.isdisjoint(_words(key))


def is_log(value: object) -> bool:
    return isinstance(value, dict) and not _LOG_KEYS.isdisjoint(value)


def is_envelope(value: object) -> bool:
    """Whether a value is a framework's account of a run, where a plain one may itself be the answer."""
    if isinstance(value, str):
        return parse_whole(value) is not None
    if isinstance(value, list):
        return any(map(is_envelope, value))
    if not isinstance(value, dict) or is_log(value):
        return False
    if CLASS in value or "role" in value or (_kinds(value) and _owner(value)):
        return True
    if "." in str(value.get("type", "")) or any(value.get(key) for key in _OWN):
        return True
    return any(_tells_of_steps(key, item) or is_envelope(item) for key, item in value.items())


def _tells_of_steps(key: str, item: object) -> bool:
    if not (item and isinstance(item, list | dict)):
        return False
    holds_objects = isinstance(item, dict) or isinstance(item[0], list | dict)
    return holds_objects and not {*_STEPS, "tool", "tools", "observation", "observations"}.isdisjoint(
        _words(key)
    )


def last_message(values: Iterable[object]) -> Message | None:
    """The agent's last message in a row of values, such as the events of a stream."""
    # A tool's turn ends a run of pieces. Other events, such as pings, do not.
    found = ((message_in(value), value) for value in values)
    return _last(message for message, value in found if message or _is_tools_turn(value))


def _is_tools_turn(value: object) -> bool:
    if isinstance(value, dict):
        return _owner(value) == "other" or bool(value.get("tool_calls")) or _is_tools_turn([*value.values()])
    return isinstance(value, list) and any(map(_is_tools_turn, value))


def _last(messages: Iterable[Message | None]) -> Message | None:
    """The last that is marked, or else the last. Pieces in a row are one message."""
    last = previous = None
    pieces: list[str] = []
    for message in messages:
        if message and (message.is_marked or not (last and last.is_marked)):
            if not (previous and previous.is_piece and message.is_piece and previous.path == message.path):
                pieces = []
            pieces.append(message.text)
            last = message
        previous = message
    return last and replace(last, text="".join(pieces))


def message_in(value: object, path: tuple[str, ...] = (), marked: bool = False) -> Message | None:
    """The agent's last message in a value."""
    key = next((_plain(step) for step in reversed(path) if not step.isdigit()), "")
    if isinstance(value, str):
        if key in _TEXTS:
            return Message(value, path, marked, key == "delta") if value else None
        # `json.dumps(state, default=str)` spells each message as a string.
        value = parse_whole(value) if key == "messages" and len(path) < MAX_DEPTH else None
    if isinstance(value, dict):
        return _in_object(value, path, marked)
    if not isinstance(value, list):
        return None
    found = [each for at, item in enumerate(value) if (each := message_in(item, (*path, str(at)), marked))]
    if key in _PARTS:
        return _joined(found)
    # Without a mark, the items of a list are as likely a search's results.
    found = [each for each in found if each.is_marked]
    return _last(found[:1] if key == "choices" else found)


def _in_object(fields: Fields, path: tuple[str, ...], marked: bool) -> Message | None:
    if (owner := _owner(fields)) == "other":
        return None
    marked = marked or owner == "agent"
    found: dict[str, Message] = {}
    for key, item in fields.items():
        name = _plain(key)
        if _is_aside(key) or not (message := message_in(item, (*path, key), marked or name in _OWN)):
            continue
        if message.is_marked or (name in _WRAPPERS and not _is_receipt(fields, message)):
            found[name] = message
    if "artifacts" in found:
        # An A2A task may say how it ended in its status, and give what it made apart.
        return _joined([found[name] for name in ("status", "artifacts") if name in found])
    if len(found) > 1:
        found.pop("history", None)
    inner = _last(found.values())
    named = next((found[name] for name in _TEXTS if name in found), None)
    if named and inner and inner.is_marked and not named.is_vague:
        inner = replace(named, is_marked=True)
    elif named and not (inner and inner.is_marked):
        inner = named
    words = {word for kind in _kinds(fields) for word in _words(kind)}
    if inner and (fields.get("delta") or fields.get("partial") or words & {"delta", "chunk"}):
        return replace(inner, is_piece=True)
    return inner


def _is_receipt(fields: Fields, message: Message) -> bool:
    """Whether an object speaks by its flags, as a service's reply does, so that its text is only a note."""
    flags = [item for item in fields.values() if isinstance(item, bool)]
    statuses = [fields[key] for key in _STATUS if key in fields]
    if message.is_vague:
        return bool(flags or statuses or fields.get("error")) or " " not in message.text
    failed = fields.get("error") or fields.get("ok") is False or fields.get("success") is False
    return bool(failed) or any(status not in _WELL for status in statuses)


def _joined(parts: list[Message]) -> Message | None:
    return replace(parts[-1], text=join([part.text for part in parts])) if parts else None


def join(blocks: Iterable[str]) -> str:
    """Blocks of text as one. Citations split them in mid-sentence; a tool call splits them at a sentence."""
    spelled: list[str] = []
    for block in blocks:
        if spelled and spelled[-1][-1:].strip() and block[:1].isupper():
            spelled.append("\n\n")
        spelled.append(block)
    return "".join(spelled)


def texts(
    value: object, *, everyones: bool = False, key: str = "", depth: int = 0
) -> Iterator[tuple[str, str]]:
    """Each string that could be the agent's report, with its key. JSON within a string is opened."""
    if isinstance(value, str):
        if everyones or _plain(key) not in _PRODUCTS:
            yield key, value
        value = parse_whole(value)
    if depth == MAX_DEPTH:
        return
    if isinstance(value, list):
        for item in value:
            yield from texts(item, everyones=everyones, key=key, depth=depth + 1)
    elif isinstance(value, dict) and (everyones or _owner(value) != "other"):
        for name, item in value.items():
            if everyones or not _is_aside(name):
                yield from texts(item, everyones=everyones, key=name, depth=depth + 1)
