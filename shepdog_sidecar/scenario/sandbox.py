"""Jinja's sandbox, narrowed to JSON data and made to pay for each step."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from jinja2 import Template, nodes, pass_context
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from shepdog_sidecar.scenario.budget import Missing, Refused, as_text, spend, weigh
from shepdog_sidecar.scenario.exchange import View
from shepdog_sidecar.scenario.filters import FILTERS, TESTS
from shepdog_sidecar.scenario.ordering import ORDERINGS
from shepdog_sidecar.scenario.withheld import Unseen, Withheld, withheld

_MAX_NUMBER_BITS = 256
_SIGNS = {"lt": "lt", "lteq": "le", "gt": "gt", "gteq": "ge"}
_LOOP_FIELDS = ("index", "index0", "first", "last", "length")


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(value := self._select(obj, argument), Withheld) and value.is_whole:
            raise Unseen
        return value

    def _select(self, obj: Any, argument: Any) -> Any:
        # Data only. In stock Jinja, `response.json.items` would be the dict's method.
        if isinstance(obj, View):
            return obj.field(argument)
        if isinstance(obj, Mapping) and isinstance(argument, str | int):
            return obj.get(argument, obj.get(str(argument), Missing()))
        if isinstance(obj, list | tuple | str) and isinstance(argument, int):
            return obj[argument] if -len(obj) <= argument < len(obj) else Missing()
        if isinstance(obj, LoopContext) and argument in _LOOP_FIELDS:
            return getattr(obj, argument)
        return Missing()

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "+":
            weigh((left, right))
        elif not (isinstance(left, int | float) and isinstance(right, int | float)):
            raise Refused(f"`{operator}` takes numbers")
        elif operator == "**" and abs(right) > _MAX_NUMBER_BITS:
            raise Refused("it makes too large a number")
        result = super().call_binop(context, operator, left, right)
        if isinstance(result, int) and result.bit_length() > _MAX_NUMBER_BITS:
            raise Refused("it makes too large a number")
        return result


def _paid_loop(_: Context, items: Any, steps: int, characters: int) -> Iterator[Any]:
    for item in () if items is None else items:
        spend(steps, characters)
        yield item


def _searched(_: Context, value: Any) -> Any:
    if isinstance(value, Withheld):
        weigh(str(value))
        return value
    return () if value is None else value if isinstance(value, dict) else weigh(value)


@pass_context
def _from_json(context: Context, value: Any) -> Any:
    """Masking keeps JSON whole, so the other fields of JSON in a string can still be read."""
    if isinstance(value, Withheld):
        return withheld(FILTERS["fromjson"](context, str(value)))
    return FILTERS["fromjson"](context, value)


_METERS: dict[str, Any] = {
    "<weigh>": lambda _, value: weigh(value),
    "<search>": _searched,
    "<text>": lambda _, value: as_text(weigh(value)),
    "<loop>": _paid_loop,
    "<order>": lambda _, values, *signs: all(
        ORDERINGS[_SIGNS[sign]](left, right)
        for sign, (left, right) in zip(signs, pairwise(values), strict=True)
    ),
}


def _through(meter: str, node: Any, *arguments: object) -> nodes.Filter:
    constants = [nodes.Const(each) for each in arguments]
    return nodes.Filter(node, meter, constants, [], None, None, lineno=node.lineno)


class _Meter(NodeTransformer):
    """Puts a meter on each construct that the sandbox has no hook for."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            steps = sum(1 for _ in node.find_all(nodes.Node))
            characters = sum(len(each.data) for each in node.find_all(nodes.TemplateData))
            node.iter = _through("<loop>", node.iter, steps, characters)
        elif isinstance(node, nodes.Concat | nodes.Output):
            node.nodes = [_through("<text>", each) for each in node.nodes]
        elif isinstance(node, nodes.Compare) and all(each.op in _SIGNS for each in node.ops):
            values = nodes.List([node.expr, *(each.expr for each in node.ops)], lineno=node.lineno)
            return _through("<order>", values, *(each.op for each in node.ops))
        elif isinstance(node, nodes.Operand):
            node.expr = _through("<search>" if node.op in ("in", "notin") else "<weigh>", node.expr)
        elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice):
            node.node = _through("<weigh>", node.node)
        elif isinstance(node, nodes.List | nodes.Dict | nodes.Tuple) and getattr(node, "ctx", "") != "store":
            return _through("<weigh>", node)
        return node


ENVIRONMENT = _Sandbox(undefined=Missing, optimized=False, keep_trailing_newline=True)
ENVIRONMENT.globals = {}
ENVIRONMENT.tests = TESTS
ENVIRONMENT.filters = FILTERS | {name: pass_context(meter) for name, meter in _METERS.items()}
ENVIRONMENT.filters["fromjson"] = _from_json


def metered(tree: nodes.Template) -> Template:
    return ENVIRONMENT.from_string(_Meter().visit(tree).set_environment(ENVIRONMENT))
