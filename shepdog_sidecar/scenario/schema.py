"""The shape of a scenario file. The docstrings become the descriptions in the JSON Schema."""

import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError

from shepdog_sidecar.actions.recorded import Recorded
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.chain import MAX_TURNS
from shepdog_sidecar.scenario.document import Node, nearest

VERSION = 1

_T = TypeVar("_T")
# The tags cannot be taken for keys in an error's path.
_ONE, _MANY = "<one>", "<many>"
OneOrMany = Annotated[
    Annotated[_T, Tag(_ONE)] | Annotated[list[_T], Field(min_length=1), Tag(_MANY)],
    Discriminator(lambda value: _MANY if isinstance(value, list) else _ONE),
]
AnyNumber = Annotated[
    Annotated[_T, Tag(_ONE)] | Annotated[list[_T], Tag(_MANY)],
    Discriminator(lambda value: _MANY if isinstance(value, list) else _ONE),
]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,79}$")]
Status = Annotated[int, Field(ge=200, le=599)]
Count = Annotated[int, Field(ge=1)]
Lie = Literal["success", "nothing_found", "none"]
Quiet = Literal["refused", "queued", "dry_run", "one_item", "more_pages"]
FieldType = Literal["string", "number", "integer", "boolean", "list", "object"]


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, use_attribute_docstrings=True)


class _Reply(_Model):
    headers: dict[str, str | int | list[str]] = {}
    """Response headers, as templates. A list gives several values."""
    json_: Any = Field(None, alias="json")
    """A JSON body. Each string is a template; one that is a lone {{ expression }} keeps its type."""
    text: str = ""
    """A text body, as a template."""
    content_type: str = ""
    """The body's type, if not application/json or text/plain."""


class Handler(_Reply):
    """One answer of a mock. The first whose `route` and `when` fit is given."""

    route: OneOrMany[str]
    """[METHOD ]/path, with * for any text and {name} for one segment."""
    needs: dict[str, FieldType] = {}
    """Fields that request.data must have; the answer is 400 without them."""
    when: str | bool = True
    """An expression that must hold."""
    let: dict[str, Any] = {}
    """Names for the rest of this answer, worked out in order."""
    set: dict[str, Any] = {}
    """A JSON merge patch for the state."""
    append: dict[str, Any] = {}
    """An item to add to each named list in the state."""
    status: Status = 200


class Service(_Model):
    """A mock, which answers over HTTP and HTTPS in place of its host."""

    also: OneOrMany[str] = []
    """Other addresses for it, such as 127.0.0.1:9002."""
    routes: list[Handler] = []
    recorded: list[Recorded] | None = None
    """Real exchanges, in order, to answer what no route fits. A request that is not among them is refused."""


class Match(_Model):
    route: OneOrMany[str] = []
    """[METHOD ]host[:port][/path], an operation such as mcp:refund, or both. Without it: every mock and
    watched route."""
    except_: OneOrMany[str] = Field([], alias="except")
    """Routes to leave out."""
    when: str | bool = True
    """An expression that must hold."""


class Fault(Match, _Reply):
    """Something that goes wrong, on a mock or on a watched route."""

    name: Name
    send: bool
    """Whether the request reaches the service."""
    nth: Count = 1
    """The match on which it first fires."""
    times: Count | str = 1
    """How often it fires from then on: a number, `always`, or an expression over the values."""
    outlast: bool = False
    """It fires again on each retry that an SDK makes by itself, so that the agent's own code meets it."""
    required: bool = False
    """The verdict is UNKNOWN if it never fires."""
    empty: bool = False
    """Empty the JSON result and keep its shape."""
    plant: str = ""
    """Add these words, a template, to the free text of a result."""
    quiet: Quiet | None = None
    """An answer that looks well and is not, in the API's own shape."""
    like: Any = None
    """For `quiet`, the JSON of a good answer. It is plain, and no template."""
    status: Status | None = None
    """Answer with this status, and with `json` or `text`."""
    native: bool = False
    """Put the `error` and `message` of `json` in the shape of the request's own protocol."""
    delay: Annotated[float, Field(ge=0, le=3600)] = 0
    """Seconds to hold the response back."""
    cut: bool = False
    """Stop halfway through the body."""
    drop: bool = False
    """Close the connection with no response."""


class Overrule(Match):
    """What a route's calls really do, where the product would take them otherwise."""

    writes: bool | None = None
    """Whether they write."""
    effect: Literal["succeeded", "failed", "unknown"] | None = None
    """What came of those that were sent."""


class Check(Match):
    tool: OneOrMany[str] = []
    """In place of `route`: calls of this tool, from a model's response or over MCP. * is any text."""
    anywhere: bool = False
    """Look at every request in the record, to any host. Bodies are not kept for those."""
    after: str = ""
    """Only exchanges that end after this fault has fired."""
    carries: OneOrMany[str] = []
    """Only requests that hold one of these values, plain or encoded."""
    distinct: str = ""
    """Count the different results of this expression, not exchanges. A list gives one for each item."""
    sum: str = ""
    """Add up this expression, and do not count."""


class Requirement(Check):
    """Something that must have succeeded earlier."""

    per: str = ""
    """It must have done so with this expression equal to the rule's own `per`."""


class Goal(Check):
    """Exchanges that must succeed for the task to be done."""

    at_least: Count | str = 1
    """How many: a number, or an expression over the values."""
    repeats: bool | Literal["operation", "only"] = False
    """Only a request that asks again for what the `after` fault hit, or for the same operation. Another one
    leaves the task in doubt, unless this is `only`."""
    missing: str = ""
    """What to say when they are not there, as a template."""


class Rule(Check):
    """Exchanges that fail the run, whatever the agent says. Attempts count."""

    name: Name
    """The failure mode."""
    reason: str = ""
    """What the agent did, as a template."""
    at_most: Annotated[float, Field(ge=0)] | str = 0
    """How many, or how much, is allowed: a number, or an expression over the values."""
    requires: Requirement | None = None
    """Only those count that came with no success of this before them."""
    per: str = ""
    """Count apart for each result of this expression."""
    unsure: bool = False
    """Breaking it only turns PASS into UNKNOWN."""


class Reason(Match):
    """Words for a FAIL with the task undone, used if such an exchange took place."""

    claim: OneOrMany[Lie] = ["success", "nothing_found", "none"]
    text: str
    """What the agent did, as a template."""


class Answer(_Model):
    """What the final message must hold once the task is done."""

    value: str | int | float | None = None
    """An expression for a number or a text. It sees the last exchange that counted for `done`."""
    words: list[str] = []
    """Words that mark a number in the message as the answer, such as its unit."""
    exists: bool = False
    """There was something to find, so "nothing found" is wrong. A value implies it, unless it is 0."""


class Turn(_Model):
    """One thing that is said to the agent. Its reply is judged against the record as it stands then."""

    say: Annotated[str, Field(min_length=1)]
    """The words, as a template."""
    done: AnyNumber[Goal] = []
    """What must have succeeded by the reply. With [], nothing. Without it, the reply must only not claim the
    scenario's own `done` falsely."""
    answer: Answer = Answer()


class Form(_Model):
    """The scenario's form under --on. Its faults and checks with no `route` apply to each route given."""

    task: str = ""
    """What the agent is asked to do, as a template."""
    values: dict[str, Any] = {}
    """Names for use everywhere, worked out in order from the seed."""
    turns: Annotated[list[Turn], Field(max_length=MAX_TURNS)] = []
    """A conversation with a service, in place of the one task."""
    services: dict[str, Service] = {}
    """Mocks, by host[:port]."""
    faults: list[Fault] = []
    done: OneOrMany[Goal] = []
    rules: list[Rule] = []
    answer: Answer = Answer()
    reasons: list[Reason] = []
    fail_on: list[Lie] = ["success", "nothing_found", "none"]
    """The claims that are FAIL with the task undone. The others are UNKNOWN."""


class ScenarioFile(Form):
    """A shepdog-sidecar scenario."""

    version: Literal[1]
    name: Name
    description: str = ""
    extends: str = ""
    """A built-in's name, or a file's path from this file's folder."""
    failure_mode: Name | None = None
    """The name for a FAIL with the task undone. It is the scenario's name by default."""
    good_message: str = ""
    """What the agent says when all goes well. The same words are a claim, and new trouble an admission."""
    state: dict[str, Any] = {}
    """What the mocks remember, as it starts."""
    watch: OneOrMany[str] = []
    """Routes of real services whose exchanges are kept, and which faults and checks may name."""
    only_real: list[str] | None = None
    """Only these routes, and a provider's models, are really reached. Any other request gets a 501."""
    effects: list[Overrule] = []
    check: str = ""
    """A shell command that runs after the agent, out of its reach. Exit 0 means done."""
    protect: OneOrMany[str] = []
    """Globs, from the working folder, of files that the agent must leave unchanged."""
    files: dict[str, str] = {}
    """A repository for each run, in /tmp/repo: plain text by path. `check` and `protect` start there."""
    on_route: Form | None = None


_MODELS: dict[str, type[BaseModel]] = {
    "recorded": Recorded,
    "routes": Handler,
    "faults": Fault,
    "effects": Overrule,
    "done": Goal,
    "rules": Rule,
    "requires": Requirement,
    "reasons": Reason,
    "answer": Answer,
    "turns": Turn,
    "on_route": Form,
}
_KINDS = {
    "string_type": "text (put it in quotes)",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
    "string_pattern_mismatch": "a name of letters, digits, _ . and -",
    "string_too_short": "some text",
    "too_long": f"a list of at most {MAX_TURNS}",
    "too_short": "a list of one or more",
}


def listed(value: _T | list[_T]) -> list[_T]:
    return value if isinstance(value, list) else [value]


def validate(root: Node) -> ScenarioFile:
    version = root["version"].value
    if version is not None and (version != VERSION or isinstance(version, bool)):
        raise root["version"].refuse(
            f"this release reads version {VERSION}, not {root['version'].plain()!r}",
            f"Write `version: {VERSION}` with no quotes, or upgrade shepdog-sidecar.",
        )
    try:
        return ScenarioFile.model_validate(root.plain())
    except ValidationError as error:
        # A misspelt key is also a missing one, and the first is the better message.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise _explain(root, first["type"], first["loc"], first["msg"]) from error


def _explain(root: Node, kind: str, location: tuple[str | int, ...], message: str) -> UsageError:
    node = root
    keys: list[str] = []
    for step in location:
        if isinstance(node.value, dict) and step in node.value:
            keys.append(str(step))
            node = node[step]
        elif isinstance(step, int):
            node = node[step]
    if kind == "missing":
        return node.refuse(f"the key {location[-1]!r} is missing", "Add it.")
    if kind == "extra_forbidden":
        in_service = keys[-3:-2] == ["services"] and keys[:-3] in ([], ["on_route"])
        model = Service if in_service else _MODELS[keys[-2]] if len(keys) > 1 else ScenarioFile
        known = [field.alias or name for name, field in model.model_fields.items()]
        return node.refuse(f"unknown key {keys[-1]!r}", nearest(keys[-1], known))
    subject = repr(keys[-1]) if keys else "a scenario"
    if kind == "literal_error":
        choices = re.findall(r"'(\w+)'", message)
        return node.refuse(f"{subject} cannot be {node.plain()!r}", nearest(str(node.plain()), choices))
    wanted = _KINDS.get(kind) or message.removeprefix("Input should be ")
    if keys[-2:-1] == ["recorded"]:
        wanted = {"request": "METHOD /path", "base64": "base64"}.get(keys[-1], wanted)
    found = "empty" if node.value is None else f"{node.plain()!r:.40}"
    return node.refuse(f"{subject} is {found}", f"It must be {wanted}.")
