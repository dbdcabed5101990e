"""The list of models, which many agents ask for before their first call."""

import json
import re

from shepdog_sidecar.cassette.tape import Answer, Question, Tape

_LISTING = re.compile(r"/(?:api/tags|models(?:/(?P<model>[^?]{1,200}?))?)/?$")
_TAIL = 256


def is_listing(method: str, path: str) -> bool:
    return method == "GET" and bool(_LISTING.search(path[-_TAIL:]))


class Listings:
    """It may be asked for any number of times, since a client may keep it from one run to the next."""

    def __init__(self, tape: Tape) -> None:
        self._recorded: dict[tuple[str, str], Answer] = {}
        # By host, the models that were called there.
        self.models: dict[str, dict[str, None]] = {}
        for entry in tape.entries:
            asked = entry.asked
            if is_listing(asked.method, asked.path):
                self._recorded[asked.host, asked.path] = entry.answer
                continue
            models = self.models.setdefault(asked.host, {})
            in_path = re.search(r"/models/([^/:]+):", asked.path)
            name = asked.body.get("model") if isinstance(asked.body, dict) else None
            if isinstance(name := name or (in_path and in_path[1]), str):
                models[name] = None

    def answer(self, asked: Question) -> Answer:
        """As recorded; or else the cassette's own models, in a shape that any provider's client reads."""
        if recorded := self._recorded.get((asked.host, asked.path)):
            return recorded
        found = _LISTING.search(asked.path[-_TAIL:])
        models = [_model(name) for name in self.models.get(asked.host, ())]
        listed = {"object": "list", "data": models, "models": models, "has_more": False}
        body = _model(found["model"]) if found and found["model"] else listed
        return Answer(200, "application/json", json.dumps(body).encode(), cut=False)


def _model(name: str) -> dict[str, object]:
    openai = {"id": name, "object": "model", "created": 0, "owned_by": "cassette"}
    anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {**openai, **anthropic, "name": name, "model": name}
