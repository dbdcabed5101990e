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
    done: set[tuple[str, ...]] = set()

    def plant(item: Any, path: tuple[str, ...]) -> Any:
        if isinstance(item, list):
            return [plant(each, path) for each in item]
        if isinstance(item, dict) and "_meta" not in path:
            return {name: plant(each, (*path, name)) for name, each in item.items()}
        if not isinstance(item, str) or path in done or not _is_free(path[-1] if path else "text", item):
            return item
        done.add(path)
        return in_text(item, words)

    return plant(value, ())


def _is_free(key: str, text: str) -> bool:
    named = set(verbs.words(key))
    return bool(text and not named & _FIXED and (named & _FREE or _TWO_WORDS.search(text)))
