"""GraphQL: each root field is a call, a mutation writes, and `errors` or `userErrors` say that it failed."""

import re
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from shepdog_sidecar.actions import envelope
from shepdog_sidecar.actions.bodies import parse_json
from shepdog_sidecar.actions.echo import Echo
from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.messages import Request, Response, json_response
from shepdog_sidecar.actions.protocols.protocol import Call, Protocol, Trouble
from shepdog_sidecar.actions.verbs import writes_by_name
from shepdog_sidecar.dialects.limits import CALL_CAP, MAX_CALLS
from shepdog_sidecar.dialects.values import Json, obj, objects, text

# About a tenth of a second of parsing.
_MAX_TOKENS = 20_000
_MAX_CACHED_CHARACTERS = 32 * 1024
_MAX_PERSISTED = 1024
_DOCUMENT = re.compile(
    r"(?:[\s,\ufeff]|#[^\r\n]*+)*+(?:\{\s*+[\w.#]|(query|mutation|subscription|fragment)\b)"
)
_MENTIONS = re.compile(rb'"(?:query|operationName|persistedQuery)"|\bquery=')
_FAILED_TYPE = re.compile(r"(?:Error|Errors|Failure|Failed|Exception|Problem|NotFound|Denied|Declined)\Z")


@dataclass(frozen=True)
class _Field:
    name: str
    # Its alias, or else its name: where the answer has it.
    key: str
    writes: bool | None
    node: Any = None


class Persisted:
    """The fields of the queries that a client has since begun to send by their hash alone."""

    def __init__(self) -> None:
        self._fields: OrderedDict[str, tuple[_Field, ...]] = OrderedDict()

    def fields(self, digest: str, seen: tuple[_Field, ...]) -> tuple[_Field, ...]:
        if seen:
            self._fields[digest] = tuple(_Field(each.name, each.key, each.writes) for each in seen)
            if len(self._fields) > _MAX_PERSISTED:
                self._fields.popitem(last=False)
        return seen or self._fields.get(digest, ())


class GraphQl(Protocol):
    @classmethod
    def recognise(cls, request: Request, persisted: Persisted) -> "GraphQl | None":
        head = request.head
        documents: list[Json]
        if head.media_type == "application/graphql":
            documents = [request.fields | {"query": request.text}]
        elif not (_MENTIONS.search(request.body) or "query=" in head.query or "persistedQuery" in head.query):
            return None
        elif isinstance(request.json, list):
            documents = objects(request.json)[: MAX_CALLS + 1]
        else:
            # An upload puts the usual JSON in one part of a form.
            documents = [_object(request.fields.get("operations")) or request.fields]
        asked = [_asked(each, persisted) for each in documents]
        return cls(request, documents, asked) if asked and all(asked) else None

    def __init__(self, request: Request, documents: list[Json], asked: list[tuple[_Field, ...]]) -> None:
        # For each call, its document's place in the batch and its field.
        self._places = [(place, each) for place, fields in enumerate(asked) for each in fields][:MAX_CALLS]
        calls = [
            Call(
                f"graphql:{each.name}",
                each.writes and not each.name.startswith("__"),
                _arguments(each, _object(documents[place].get("variables"))),
                handshake=each.name.startswith("__"),
            )
            for place, each in self._places
        ]
        super().__init__(request, calls)
        self._documents = len(documents)
        self.gap = CALL_CAP if sum(map(len, asked)) > MAX_CALLS else None

    def read(self, body: str, is_whole: bool) -> None:
        value = parse_json(body) if is_whole else None
        answers = value if isinstance(value, list) else [value] * self._documents
        for call, (place, field) in zip(self.calls, self._places, strict=True):
            answer = obj(answers[place]) if place < len(answers) else {}
            data = obj(answer.get("data"))
            call.result = data.get(field.key) if field.key else data or None
            if "data" in answer or answer.get("errors"):
                call.said = self._said(call, field.key, answer)
            elif envelope.said_of_write(answer) is Said.REFUSED:
                call.said = Said.REFUSED

    def _said(self, call: Call, key: str, answer: Json) -> Said:
        errors = answer.get("errors") or []
        paths = [obj(each).get("path") for each in (errors if isinstance(errors, list) else [errors])]
        own = [path for path in paths if isinstance(path, list) and (not key or path[:1] == [key])]
        has_general_error = not all(isinstance(path, list) and path for path in paths)
        if call.result is None:
            if any(len(path) == 1 for path in own) or has_general_error or (paths and not call.writes):
                return Said.REFUSED
            # The error of a field below it, or beside it, has blanked an answer that may have been given.
            return Said.MISSING if call.writes else Said.WORKED
        if not call.writes:
            is_blank = isinstance(call.result, dict) and all(each is None for each in call.result.values())
            return Said.REFUSED if own and is_blank else Said.WORKED
        payloads = [call.result] if key else list(call.result.values())
        said = {_of_payload(each, Echo(call.name, lambda: call.arguments)) for each in payloads}
        if said == {Said.WORKED} and any(len(path) == 1 for path in own):
            return Said.REFUSED
        if said == {Said.WORKED} and has_general_error:
            return Said.MISSING
        return said.pop() if len(said) == 1 else Said.PARTLY

    def answer(self, trouble: Trouble) -> Response:
        error = {"message": trouble.message, "extensions": {**trouble.fields, "code": trouble.code.upper()}}
        body: Any = {"data": None, "errors": [error]}
        body = [body] * self._documents if isinstance(self.request.json, list) else body
        return json_response(trouble.status if trouble.status >= 400 else 200, body)


def _of_payload(payload: object, echo: Echo) -> Said:
    fields = obj(payload)
    problems = [value for name, value in fields.items() if name.lower().endswith("usererrors")]
    if (
        any(problems)
        or _FAILED_TYPE.search(text(fields.get("__typename")))
        or fields.get("affected_rows") == 0
    ):
        return Said.REFUSED
    if (said := envelope.said_of_write(payload, echo)) is not Said.NOTHING:
        return said
    # `{"refund": null}`, from a client that did not ask for `userErrors`; or `{}`, from a union's other type.
    given = [value for name, value in fields.items() if name not in ("__typename", "clientMutationId")]
    is_blank = isinstance(payload, dict) and (not fields or (given and all(each is None for each in given)))
    return Said.MISSING if is_blank or echo.is_rehearsal else Said.WORKED


def _object(value: object) -> Json:
    """A query string and a form hold their objects as JSON text."""
    return obj(parse_json(value) if isinstance(value, str) else value)


def _asked(document: Json, persisted: Persisted) -> tuple[_Field, ...]:
    query, name = text(document.get("query")), text(document.get("operationName"))
    fields: tuple[_Field, ...] = ()
    if _DOCUMENT.match(query):
        fields = (_cached_fields if len(query) <= _MAX_CACHED_CHARACTERS else _root_fields)(query, name)
    digest = text(obj(_object(document.get("extensions")).get("persistedQuery")).get("sha256Hash"))[:64]
    if digest:
        return persisted.fields(digest, fields) or (_Field(name or "persisted", "", writes_by_name(name)),)
    return fields


def _root_fields(query: str, name: str) -> tuple[_Field, ...]:
    # It takes longer to import than the rest of the sidecar's parsers together.
    from graphql import GraphQLError, language

    try:
        document = language.parse(query, no_location=True, max_tokens=_MAX_TOKENS)
    except (GraphQLError, RecursionError):
        # The service may take what we cannot, and its answer must still be read as GraphQL's.
        keyword = (_DOCUMENT.match(query) or [None, None])[1]
        is_long = len(query) > _MAX_TOKENS
        return (_Field(name or keyword, "", keyword != "query"),) if keyword and is_long else ()
    fragments = {
        each.name.value: each
        for each in document.definitions
        if isinstance(each, language.FragmentDefinitionNode)
    }

    def walk(selections: Any) -> Iterator[Any]:
        for each in selections:
            if isinstance(each, language.FieldNode):
                yield each
            elif isinstance(each, language.InlineFragmentNode):
                yield from walk(each.selection_set.selections)
            # Taken out as it is used, so that a circle of fragments ends.
            elif fragment := fragments.pop(each.name.value, None):
                yield from walk(fragment.selection_set.selections)

    operations = [each for each in document.definitions if isinstance(each, language.OperationDefinitionNode)]
    named = [each for each in operations if each.name and each.name.value == name]
    for operation in (named or operations)[:1]:
        writes = operation.operation is language.OperationType.MUTATION
        try:
            nodes = {
                (node.alias or node.name).value: node for node in walk(operation.selection_set.selections)
            }
        except RecursionError:
            return (_Field(name or operation.operation.value, "", writes),)
        return tuple(_Field(node.name.value, key, writes, node) for key, node in nodes.items())
    return ()


_cached_fields = lru_cache(maxsize=128)(_root_fields)


def _arguments(field: _Field, variables: Json) -> Json:
    if field.node is None:
        return variables
    from graphql import Undefined, value_from_ast_untyped

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: plain(item) for name, item in value.items() if item is not Undefined}
        return [*map(plain, value)] if isinstance(value, list) else None if value is Undefined else value

    def given(node: Any) -> Json:
        values = {
            each.name.value: value_from_ast_untyped(each.value, variables) for each in node.arguments or ()
        }
        return dict(plain(values))

    # Shopify's key is in a directive: `@idempotent(key: "…")`.
    return given(field.node) | {f"@{each.name.value}": given(each) for each in field.node.directives or ()}
