"""Turning a file with `extends`, and the routes given with `--on`, into one self-contained document."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shepdog_sidecar.scenario import catalog, document
from shepdog_sidecar.scenario.document import Node
from shepdog_sidecar.scenario.schema import validate

_MAX_ANCESTORS = 8
_KEPT_UNDER_ON = ("version", "name", "description", "failure_mode", "effects", "check", "protect", "files")


def resolve(root: Node, on: Sequence[str]) -> Node:
    """The same node, if there is nothing to resolve."""
    family = [root]
    while name := validate(family[-1]).extends:
        if len(family) > _MAX_ANCESTORS:
            raise root["extends"].refuse("`extends` goes round in a circle, or too deep", "Shorten it.")
        text, origin = catalog.find(name, Path(family[-1].origin).parent, family[-1]["extends"].place)
        family.append(document.read(text, origin))
    if on:
        # What the descendants add, such as a stand-in model, is laid over the form.
        holder = next((i for i, each in enumerate(family) if each["on_route"].value is not None), None)
        if holder is None:
            raise root["name"].refuse(
                f"{root['name'].value} has no `on_route` form, so it does not take --on",
                f"These do: {', '.join(_builtins_with_a_form())}.",
            )
        family[holder:] = [_set_on(_flatten(family[holder:]), on)]
    return _flatten(family)


def _builtins_with_a_form() -> list[str]:
    names = catalog.builtin_names()
    return [name for name in names if document.read(catalog.builtin_text(name), name)["on_route"].value]


def _flatten(family: list[Node]) -> Node:
    merged = family[-1]
    for child in reversed(family[:-1]):
        merged = _extend(merged, child)
    return merged


def _extend(parent: Node, child: Node) -> Node:
    keys = parent.named()
    for key, node in child.named().items():
        if key in ("values", "state", "files"):
            node = replace(node, value=parent[key].named() | node.named())
        elif key == "services":
            added = {host: _extend_service(parent[key][host], each) for host, each in node.named().items()}
            node = replace(node, value=parent[key].named() | added)
        elif key in ("watch", "effects", "faults", "rules", "reasons", "protect"):
            node = replace(node, value=node.listed() + parent[key].listed())
        keys[key] = node
    del keys["extends"]
    return replace(child, value=keys)


def _extend_service(parent: Node, child: Node) -> Node:
    given = child.named().keys() | parent.named().keys()
    joined = {key: child[key].listed() + parent[key].listed() for key in ("also", "routes", "recorded")}
    return replace(
        child,
        value={key: replace(child, value=items) for key, items in joined.items() if items or key in given},
    )


def _set_on(root: Node, on: Sequence[str]) -> Node:
    form = root["on_route"]
    routes = [replace(form, value=text) for text in dict.fromkeys(on)]
    keys = {key: node for key, node in root.named().items() if key in _KEPT_UNDER_ON}
    keys |= {"watch": replace(form, value=routes)} | form.named()
    for key in ("faults", "done", "rules", "reasons"):
        items = [
            _aim(item, route, f"-{number}" if number > 1 else "", key == "faults")
            for number, route in enumerate(routes, 1)
            for item in form[key].listed()
            if number == 1 or item["route"].value is None
        ]
        if items:
            keys[key] = replace(form[key], value=items)
    return replace(root, value=keys)


def _aim(item: Node, route: Node, suffix: str, is_fault: bool) -> Node:
    """A copy of a fault or a check for one route. Each route has its own trap, under its own name."""
    keys = {"route": route} | item.named()
    link = "name" if is_fault else "after"
    if link in keys:
        keys[link] = replace(item[link], value=item[link].value + suffix)
    if is_fault:
        keys.setdefault("required", replace(item, value=True))
    return replace(item, value=keys)
