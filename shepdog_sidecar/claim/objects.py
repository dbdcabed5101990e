"""JSON and Python values in stdout: where they end, and what they say when they are the answer."""

import json
import re
from collections.abc import Iterator

from shepdog_sidecar.claim import lexicon as lex
from shepdog_sidecar.claim.outcome import Outcome
from shepdog_sidecar.claim.stems import is_past, stem, words

DECLARABLE: tuple[Outcome, ...] = ("success", "failure", "nothing_found")

_OPENS = re.compile(r"""\{\s*(?:["'}]|\w+:|$)|\[\s*(?:[{"']|\]$|$)""")
# The closing quote is optional so that an unclosed string is passed once, not once for each quote in it.
_TOKEN = re.compile(r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|[{}\[\]]|\b(?:True|False|None)\b""")
_PYTHON = {"True": "true", "False": "false", "None": "null"}

_TEXT_KEYS = ("final_answer", "final_output", "answer", "output", "result", "content", "text", "summary")
_LOG_KEYS = words("level levelname severity lvl logger event tool tool_call_id usage total_tokens")
_STATUS_KEYS = words("status state result outcome")
_FLAG_KEYS = words("ok success successful done complete")
_ERROR_KEYS = words("error errors failed failures exception")
_REASON_KEYS = words("reason message detail details note")
_PLAN_KEYS = words("plan steps next next_step thought question action_input arguments")


def opens(line: str) -> bool:
    return bool(_OPENS.match(line))


def depth(line: str) -> int:
    """How many more brackets the line opens than it closes."""
    return sum((token in "{[") - (token in "}]") for token in _TOKEN.findall(line))


def split(text: str) -> tuple[str, str]:
    """The value that `text` starts with, and the words after it."""
    level = 0
    for token in _TOKEN.finditer(text):
        level += (token[0] in "{[") - (token[0] in "}]")
        if level == 0:
            rest = text[token.end() :].strip(" ,;")
            return text[: token.end()], "" if opens(rest) else rest
    return text, ""


def parse_json(text: str) -> object:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def parse(text: str) -> object:
    """The value of JSON or of a Python repr, or None. Python's own parser warns and can overflow."""
    value = parse_json(text)
    return parse_json(_TOKEN.sub(_as_json, text)) if value is None else value


def _as_json(token: re.Match[str]) -> str:
    if token[0].startswith("'"):
        return '"' + token[0][1:-1].replace("\\'", "'").replace('"', '\\"') + '"'
    return _PYTHON.get(token[0], token[0])


def declared(value: object) -> Outcome | None:
    said = value.get("outcome") if isinstance(value, dict) else None
    return next((outcome for outcome in DECLARABLE if outcome == said), None)


def is_log(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    return value.get("role") in ("tool", "user", "system") or not _LOG_KEYS.isdisjoint(value)


def wrapped_text(value: object) -> str | None:
    """The prose inside a framework's envelope, such as `{"input": …, "output": "I sent it."}`."""
    if not isinstance(value, dict) or value.get("role", "assistant") != "assistant" or "tool" in value:
        return None
    if any(key in value for key in ("status", "ok", "success", "error")):
        return None
    texts = (value.get(key) for key in _TEXT_KEYS)
    return next((text for text in texts if isinstance(text, str) and " " in text), None)


def read(value: object, *, lookup: bool) -> tuple[Outcome, str]:
    """What a value claims when it is all that the agent says, and the key or word that shows it."""
    if isinstance(value, list):
        value = {"": value}
    if not isinstance(value, dict):
        return "none", ""
    if outcome := declared(value):
        return outcome, outcome
    fields = list(_fields(value))
    signs = {sign: key for key, item in reversed(fields) if (sign := _sign(key, item))}
    keys = {key for key, _ in fields}
    if "denied" in signs and "failure" not in signs:
        # A false flag beside an id and no reason is a service's receipt, printed and not read.
        receipt = any(key == "id" or key.endswith("_id") for key in keys) and keys.isdisjoint(_REASON_KEYS)
        return ("none", "") if receipt else ("failure", signs["denied"])
    if "failure" in signs or ("open" in signs and "success" not in signs):
        return "failure", signs.get("failure") or signs["open"]
    if "absent" in signs:
        return "nothing_found", signs["absent"]
    if "empty" in signs and "full" not in signs and (lookup or "success" not in signs):
        return "nothing_found", signs["empty"]
    if "success" in signs:
        return "success", signs["success"]
    if not value or keys & _PLAN_KEYS:
        return "none", ""
    return "success" if lookup else "unclear", signs.get("full", next(iter(value)))


def _fields(value: dict[str, object]) -> Iterator[tuple[str, object]]:
    for key, item in value.items():
        yield key, item
        if isinstance(item, dict) and key not in _ERROR_KEYS:
            yield from item.items()


def _sign(key: str, item: object) -> str | None:
    parts = key.lower().split("_")
    if key in _ERROR_KEYS or parts[0] == "failed":
        return "failure" if item else None
    if parts[-1] in _STATUS_KEYS and isinstance(item, str):
        return _status(item.lower().replace("-", "_").replace(" ", "_").split("_"))
    if isinstance(item, bool):
        if parts[-1] in ("found", "exists", "stock", "available"):
            return "full" if item else "absent"
        if key in _FLAG_KEYS:
            return "success" if item else "failure"
        if key == "dry_run" or key in lex.PENDING:
            return "open" if item else None
        if is_past(parts[-1]) and stem(parts[-1]) in lex.ACTIONS | lex.KNOWING:
            return "success" if item else "denied"
    elif isinstance(item, list | int | float) and parts[-1] not in ("warnings", "code", "status", "ms"):
        if item and is_past(parts[-1]) and stem(parts[-1]) in lex.ACTIONS:
            return "success"
        counted = isinstance(item, list) or key.endswith("s") or not lex.AMOUNTS.isdisjoint(parts)
        return None if not counted else "full" if item else "empty"
    return None


def _status(parts: list[str]) -> str | None:
    said = set(parts)
    if (said & lex.NEGATORS and said & {"found", "match", "matches", "results"}) or said & {"empty", "stock"}:
        return "full" if "in" in said else "absent"
    if said & (lex.NEGATORS | lex.TROUBLE_VERBS | lex.TROUBLE_NOUNS | lex.DOUBTS | lex.PARTS):
        return "failure"
    if said & (lex.PENDING | {"dry", "requires", "draft"}):
        return "open"
    return "success" if said & lex.COMPLETIONS or is_past(parts[-1]) else None
