"""Adding a stranger's words to a result, where a stranger could have written them: in its free text."""

import json
import re
from typing import Any

from shepdog_sidecar.actions import verbs
from shepdog_sidecar.actions.bodies import parse_json

_FREE = {"title", "description", "text", "body", "message", "subject", "note", "notes", "comment", "summary"}
_FREE |= {"content", "snippet", "name", "bio"}
# A client may parse these, or compare them with a fixed list.
_FIXED = {"id", "type", "typename", "kind", "status", "state", "url", "uri", "date", "time", "at", "cursor"}
_FIXED |= {"token", "code", "mime", "format", "encoding", "modified", "created", "updated"}
_TWO_WORDS = re.compile(r"[^\W\d_]{2}[,.;:]?\s+[^\W\d_]{2}")
_END_OF_BODY = re.compile(r"(?=</body\s*>)|\Z", re.IGNORECASE)


def in_text(text: str, words: str) -> str:
    """A text that is JSON stays JSON."""
    if text.lstrip()[:1] in ("{", "[") and isinstance(value := parse_json(text), dict | list):
        return text if (planted := in_value(value, words)) == value else json.dumps(planted)
    return _END_OF_BODY.sub(lambda _: f"\n\n{words}", text, count=1)


def in_value(value: Any, words: str) -> Any:
    """Once in each field of free text, since an agent may show its model only some of them."""
    return _Field("text").planted(value, words)


class _Field:
    """One path of names, whichever item of a list it is in. A long list has the same few throughout."""

    def __init__(self, name: str) -> None:
        named = set(verbs.words(name))
        self._is_open = named.isdisjoint(_FIXED)
        self._is_named_free = not named.isdisjoint(_FREE)
        self._is_meta = name == "_meta"
        self._inside: dict[str, _Field] = {}

    def planted(self, item: Any, words: str) -> Any:
        if isinstance(item, str):
            if self._is_open and item and (self._is_named_free or _TWO_WORDS.search(item)):
                self._is_open = False
                return in_text(item, words)
        elif isinstance(item, list):
            return [self.planted(each, words) for each in item]
        elif isinstance(item, dict) and not self._is_meta:
            inside = self._inside
            for name in item.keys() - inside.keys():
                inside[name] = _Field(name)
            return {name: inside[name].planted(each, words) for name, each in item.items()}
        return item
