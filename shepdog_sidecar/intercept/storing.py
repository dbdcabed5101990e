"""Bodies as they go into `exchanges.jsonl`. `record/stored.py` reads them back."""

import re

from shepdog_sidecar.actions.bodies import NOT_JSON, parse_json
from shepdog_sidecar.policy.masking import MASK, looks_secret
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.record.stored import MAX_STORED_CHARACTERS, CallFacts, Content

_SHORTEST_KEY = 12
_PAIR = re.compile(r"(?P<lead>(?<![^&])(?P<name>[^&=]{1,64})=)(?P<value>[^&]+)")
_JSON_FIELD = re.compile(r'(?P<lead>"(?P<name>[\w.-]{1,64})"\s*+:\s*+")(?P<value>(?:[^"\\]|\\.)++)')


def stored_call(call: CallFacts) -> Line:
    facts = {name: getattr(call, name) for name in CallFacts.__dataclass_fields__}
    return {
        name: stored_content(value) if isinstance(value, Content) else value
        for name, value in facts.items()
        if value is not None
    }


def stored_content(content: Content) -> Line:
    """The recorder masks known values and shapes. Here secrets are known by a field's name."""
    body = content.body or ""
    stored: Line = {"form": content.form} if content.form else {}
    if content.query is not None:
        stored["query"] = _PAIR.sub(_mask_field, content.query)
    if content.truncated or len(body) > MAX_STORED_CHARACTERS:
        # Nothing is kept: a cut could halve a secret, which would then escape masking.
        return stored | {"body": "", "truncated": True}
    is_json = parse_json(body) is not NOT_JSON
    fields = _PAIR if content.form == "pairs" and not is_json else _JSON_FIELD
    return stored | {"body": fields.sub(_mask_field, body), "is_json": is_json}


def _mask_field(field: re.Match[str]) -> str:
    name, value = field["name"], field["value"]
    # A short "key" is an issue's or a sort order's, and a check may well need it.
    is_plain_key = name.lower().endswith("key") and len(value) < _SHORTEST_KEY
    return field["lead"] + MASK if looks_secret(name, "") and not is_plain_key else field[0]
