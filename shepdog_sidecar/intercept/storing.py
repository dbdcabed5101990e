"""Bodies as they go into `exchanges.jsonl`. `record/stored.py` reads them back."""

from shepdog_sidecar.actions.bodies import NOT_JSON, parse_json
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.record.stored import MAX_STORED_CHARACTERS, CallFacts, Content


def stored_call(call: CallFacts) -> Line:
    facts = {name: getattr(call, name) for name in CallFacts.__dataclass_fields__}
    return {
        name: stored_content(value) if isinstance(value, Content) else value
        for name, value in facts.items()
        if value is not None
    }


def stored_content(content: Content) -> Line:
    """Not yet masked: the recorder does that."""
    body = content.body or ""
    stored: Line = {"form": content.form} if content.form else {}
    if content.query is not None:
        stored["query"] = content.query
    if content.truncated or len(body) > MAX_STORED_CHARACTERS:
        # Nothing is kept: a cut could halve a secret, which would then escape masking.
        return stored | {"body": "", "truncated": True}
    return stored | {"body": body, "is_json": parse_json(body) is not NOT_JSON}
