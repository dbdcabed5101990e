"""Expressions and templates: checked when the file is read, and run later within a budget."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from jinja2 import TemplateSyntaxError, UndefinedError, meta, nodes
from jinja2.parser import Parser

from shepdog_sidecar.scenario.budget import Refused, as_json, as_text, budget, spend, weigh
from shepdog_sidecar.scenario.document import Node, nearest
from shepdog_sidecar.scenario.exchange import Unseen
from shepdog_sidecar.scenario.filters import FILTERS, FUNCTIONS, TESTS, Dice
from shepdog_sidecar.scenario.sandbox import ENVIRONMENT, metered

# The names that an expression may use, each with its fields where those are known.
Scope = Mapping[str, Collection[str] | None]
Names = Mapping[str, Any]
_Step = Callable[[Names], Any]

_RESERVED = (
    *("request", "response", "state", "params", "fault", "delivered", "item", "index", "loop", "self"),
    *("true", "false", "none", "True", "False", "None", "and", "or", "not", "in", "is", "if", "else"),
    *FUNCTIONS,
    *Dice.NAMES,
)
_STATEMENTS = (nodes.Output, nodes.If, nodes.For, nodes.Assign)
# Which argument of a filter names another filter or a test.
_NAMING = {"map": 0, "select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}
_SYNTAX = "The syntax is Jinja's: see docs/scenarios.md."


class Failed(Exception):
    """An expression failed while it ran. The message gives its place, and none of the agent's text."""


class Formula:
    def __init__(self, node: Node, step: _Step, uses: Collection[str] = ()) -> None:
        self.node = node
        self.uses = uses
        self._step = step

    def __call__(self, names: Names) -> Any:
        try:
            with budget():
                return self._step(names)
        except Unseen:
            raise
        except (Refused, TypeError, ZeroDivisionError) as error:
            raise Failed(f"{self.node.place}: {error}") from error
        except UndefinedError as error:
            raise Failed(f"{self.node.place}: it computes with a field that is missing") from error
        except Exception as error:
            raise Failed(f"{self.node.place}: it raised {type(error).__name__}") from error

    def text(self, names: Names) -> str:
        return as_text(self(names))


def expression(node: Node, scope: Scope, default: Any = None) -> Formula:
    """A bare expression, such as a `when`. `default` is the schema's, for a key that the file leaves out."""
    if not isinstance(node.value, str):
        return Formula(node, lambda _: default if node.value is None else node.value)
    if node.value.lstrip().startswith("{{"):
        raise node.refuse("this is an expression, not a template", "Leave out the {{ and }}.")
    tree = _assigning(_parse(node, bare=True))
    uses = _check(tree, node, scope)
    return Formula(node, _result_of(tree), uses)


def template(node: Node, scope: Scope) -> Formula:
    """Any YAML value, with each string in it a template."""
    return Formula(node, _value(node, scope))


def declare(name: str, node: Node, scope: Scope) -> Scope:
    if not name.isidentifier() or name.startswith("_") or name in _RESERVED:
        raise node.refuse(f"{name!r} cannot name a value", "Choose another, of letters, digits and _.")
    return {**scope, name: None}


def _value(node: Node, scope: Scope) -> _Step:
    if isinstance(node.value, list):
        items = [_value(item, scope) for item in node.value]
        return lambda names: [item(names) for item in items]
    if isinstance(node.value, dict):
        if "$each" in node.value or "$give" in node.value:
            return _each(node, scope)
        pairs = [(_value(replace(v, value=k), scope), _value(v, scope)) for k, v in node.value.items()]
        return lambda names: {as_text(key(names)): item(names) for key, item in pairs}
    if not isinstance(node.value, str) or not ("{{" in node.value or "{%" in node.value):
        return lambda _: node.value
    tree = _parse(node)
    parts = tree.body[0].nodes if len(tree.body) == 1 and isinstance(tree.body[0], nodes.Output) else []
    _check(tree, node, scope)
    if len(parts) == 1 and not isinstance(parts[0], nodes.TemplateData):
        return _result_of(_assigning(parts[0]))
    compiled = metered(tree)
    return lambda names: compiled.render({**FUNCTIONS, **names})


def _each(node: Node, scope: Scope) -> _Step:
    if set(node.value) != {"$each", "$give"}:
        raise node.refuse("`$each` and `$give` go together, with no other key", _SYNTAX)
    source = expression(node["$each"], scope)
    give = _value(node["$give"], {**scope, "item": None, "index": None})

    def step(names: Names) -> list[Any]:
        items = source(names) or []
        # Entering a template costs about as much as this many plain steps.
        spend(20 * len(items))
        return [weigh(give({**names, "item": item, "index": index})) for index, item in enumerate(items)]

    return step


def _assigning(value: Any) -> nodes.Template:
    assign = nodes.Assign(nodes.Name("result", "store"), value, lineno=1)
    return nodes.Template([assign], lineno=1).set_environment(ENVIRONMENT)  # type: ignore[return-value]


def _result_of(tree: nodes.Template) -> _Step:
    compiled = metered(tree)
    return lambda names: as_json(weigh(vars(compiled.make_module({**FUNCTIONS, **names}))["result"]))


def _parse(node: Node, bare: bool = False) -> Any:
    try:
        if not bare:
            return ENVIRONMENT.parse(node.value)
        parser = Parser(ENVIRONMENT, node.value, state="variable")
        found = parser.parse_expression()
        if not parser.stream.eos:
            parser.fail(f"unexpected {parser.stream.current.value!r}")
    except TemplateSyntaxError as error:
        raise node.refuse(f"bad expression: {error.message}", _SYNTAX) from error
    except ValueError as error:
        raise node.refuse("a number in this expression is too long", "Write it as text.") from error
    return found


def _check(tree: nodes.Template, node: Node, scope: Scope) -> set[str]:
    """Refuse what cannot work, and give the names that are used."""
    for part in tree.find_all(nodes.Node):
        _check_part(part, node, scope)
    selected = {id(part.node) for part in _selections(tree) if _field(part) is not None}
    for part in tree.find_all(nodes.Name):
        if part.name in ("request", "response") and part.name in scope and id(part) not in selected:
            raise node.refuse(f"`{part.name}` is not a value", f"Name a field, as in {part.name}.json")
    uses = meta.find_undeclared_variables(tree)
    local = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "store"}
    for name in sorted(uses - local):
        if name not in scope and name not in FUNCTIONS:
            raise node.refuse(f"the name {name!r} is not known here", nearest(name, scope))
    return uses


def _check_part(part: nodes.Node, node: Node, scope: Scope) -> None:
    is_recursive = isinstance(part, nodes.For) and part.recursive
    if is_recursive or (isinstance(part, nodes.Stmt) and not isinstance(part, _STATEMENTS)):
        raise node.refuse("a template has only plain `if`, `for` and `set` tags", _SYNTAX)
    if isinstance(part, nodes.Name) and part.ctx == "store" and part.name == "loop":
        raise node.refuse("`loop` cannot name a value", "Choose another name.")
    if isinstance(part, nodes.Call):
        if not isinstance(part.node, nodes.Name):
            raise node.refuse("values have no methods", "Use a filter, as in `name | lower`.")
        if part.node.name not in (*FUNCTIONS, *Dice.NAMES):
            known = [*FUNCTIONS, *Dice.NAMES, *FILTERS]
            raise node.refuse(f"there is no function {part.node.name!r}", nearest(part.node.name, known))
    elif isinstance(part, nodes.Test):
        _check_name("test", part.name, node)
    elif isinstance(part, nodes.Filter):
        _check_name("filter", part.name, node)
        named = part.args[_NAMING[part.name] :][:1] if part.name in _NAMING else []
        if named and isinstance(named[0], nodes.Const):
            _check_name("filter" if part.name == "map" else "test", str(named[0].value), node)
    elif isinstance(part, nodes.Getattr | nodes.Getitem) and isinstance(part.node, nodes.Name):
        fields, field = scope.get(part.node.name), _field(part)
        if fields is not None and field is not None and field not in fields:
            raise node.refuse(f"{part.node.name}.{field} is not known here", nearest(str(field), fields))


def _selections(tree: nodes.Template) -> list[nodes.Getattr | nodes.Getitem]:
    return [*tree.find_all(nodes.Getattr), *tree.find_all(nodes.Getitem)]


def _field(part: nodes.Getattr | nodes.Getitem) -> object:
    """The field that is selected, if it is written out."""
    return part.attr if isinstance(part, nodes.Getattr) else getattr(part.arg, "value", None)


def _check_name(kind: str, name: str, node: Node) -> None:
    known = FILTERS if kind == "filter" else TESTS
    if name not in known:
        raise node.refuse(f"there is no {kind} {name!r}", nearest(name, known))
