"""A suite file. Its options are those of `run`, and its paths start from its own folder."""

import os
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.option import Choice, Number, Option, Switch, Text
from shepdog_sidecar.scenario import document
from shepdog_sidecar.scenario.catalog import builtin_names
from shepdog_sidecar.scenario.document import Node, nearest
from shepdog_sidecar.spec import OPTIONS
from shepdog_sidecar.suite.definition import Definition, Entry
from shepdog_sidecar.suite.options import SUITE_OPTIONS
from shepdog_sidecar.text import read_text

VERSION = 1

_NAME = Text("What reports call a suite, an agent or a scenario.", name="name")
_OWN = {"name": _NAME, **SUITE_OPTIONS}
# The suite itself sets the first three.
_SHARED = OPTIONS.keys() - {"seed", "caller", "records", "image", "scenario"}


def read_suite(path: Path) -> Definition:
    root = document.read(read_text(path, document.MAX_BYTES), str(path), "suite")
    if isinstance(root.value, dict) and not root.value.keys().isdisjoint(("done", "extends")):
        raise root.refuse("this is a scenario, not a suite", "Give it with --scenario.")
    keys = _keys(root, {"version", *_OWN, "options", "agents", "scenarios"}, "a suite")
    version = root["version"]
    if version.value != VERSION or version.value is True:
        problem = f"this release reads version {VERSION}, not {version.plain()!r:.40}"
        raise version.refuse(
            problem if "version" in keys else "the key 'version' is missing",
            f"Write `version: {VERSION}` with no quotes, or upgrade shepdog-sidecar.",
        )
    # With no `scenarios` any clean run passes, which a list that lost its items must not come to mean.
    if "scenarios" in keys and not keys["scenarios"].listed():
        raise keys["scenarios"].refuse("'scenarios' is empty", "List one or more, or leave the key out.")
    folder = path.parent
    shared = _keys(keys["options"], _SHARED, "'options'") if "options" in keys else {}
    options = {name: _option(name, node, folder) for name, node in shared.items()}
    own = {name: _value(option, keys[name]) for name, option in _OWN.items() if name in keys}
    own = {name: _OWN[name].relocated(value, partial(_from, folder)) for name, value in own.items()}
    return Definition(
        agents=[_agent(node, folder, options) for node in root["agents"].listed()],
        scenarios=[_entry(node, "scenario", folder) for node in root["scenarios"].listed()],
        options=options,
        **{"name": path.stem, **own},
    )


def _keys(node: Node, known: set[str], subject: str) -> dict[str, Node]:
    """`min-pass-rate`, as the flag is spelt, is `min_pass_rate`."""
    if not isinstance(node.value, dict):
        raise node.refuse(f"{subject} is {_found(node)}", "It must be a mapping of keys to values.")
    keys: dict[str, Node] = {}
    for key, child in node.named().items():
        name = key.replace("-", "_")
        if name not in known:
            is_misplaced = name in _SHARED and "options" in known
            remedy = "Put it under `options`." if is_misplaced else nearest(name, known)
            raise child.refuse(f"unknown key {key!r}", remedy)
        if keys.setdefault(name, child) is not child:
            raise child.refuse(f"the key {key!r} is already on line {keys[name].line}", "Keep one.")
    return keys


def _agent(node: Node, folder: Path, shared: dict[str, Any]) -> Entry:
    entry = _entry(node, "image", folder)
    options = {**shared, **entry.options}
    if [bool(options.get("local")), "image" in options, "compose" in options].count(True) != 1:
        raise node.refuse(
            "say where this agent is",
            "Give either `image`, `compose` and `service`, or `local: true` and a `command`.",
        )
    if not options.get("local") or (folder == Path() and "workdir" not in options):
        return entry
    return Entry(
        {**entry.options, "workdir": _from(folder, options.get("workdir", "."))}, entry.name, entry.place
    )


def _entry(node: Node, main: str, folder: Path) -> Entry:
    """A bare word is its image, or its scenario."""
    keys = _keys(node, {"name", main, *_SHARED}, "it") if isinstance(node.value, dict) else {main: node}
    if main == "scenario" and main not in keys:
        raise node.refuse("the key 'scenario' is missing", "Add it: a built-in's name, or a file.")
    name = _value(_NAME, keys.pop("name")) if "name" in keys else None
    return Entry({key: _option(key, child, folder) for key, child in keys.items()}, name, node.place)


def _option(name: str, node: Node, folder: Path) -> Any:
    option = OPTIONS[name]
    if name == "env" and isinstance(node.value, dict):
        pairs = node.named().items()
        words = [key if each.value is None else f"{key}={_word(key, each)}" for key, each in pairs]
        return _checked(option, words, node)
    if name == "command" and isinstance(node.value, str):
        try:
            return _checked(option, shlex.split(node.value), node)
        except ValueError as error:
            raise node.refuse("the command has an open quote", "Close it, or write a list.") from error
    if name in ("env", "command"):
        return [_checked(option, [_word(name, each)], each)[0] for each in node.listed()]
    if option.is_list:
        items = [_checked(option, [_filled(name, each)], each)[0] for each in node.listed()]
        return [option.relocated(item, partial(_from, folder)) for item in items]
    value = _value(option, node)
    if name == "scenario" and value not in builtin_names():
        return _from(folder, value) if Path(value).suffix or os.path.isfile(folder / value) else value
    return option.relocated(value, partial(_from, folder))


def _from(folder: Path, path: str) -> str:
    return os.path.normpath(folder / os.path.expanduser(path))


def _value(option: Option[Any, Any], node: Node) -> Any:
    is_text = not isinstance(option, Switch | Number | Choice)
    return _checked(
        option, _filled(option.name, node) if is_text or node.value is None else node.plain(), node
    )


def _checked(option: Option[Any, Any], value: object, node: Node) -> Any:
    try:
        return option.check(value, repr(option.name))
    except UsageError as error:
        raise node.refuse(error.problem, error.remedy) from error


def _filled(name: str, node: Node) -> str:
    if node.value is not None and (word := _word(name, node).strip()):
        return word
    raise node.refuse(f"{name!r} is empty", "Give it a value, or leave it out.")


def _word(name: str, node: Node) -> str:
    """A whole number reads back as it was typed. `1.10` and `True` would not, so they need quotes."""
    if isinstance(node.value, str) or type(node.value) is int:
        return str(node.value)
    raise node.refuse(f"{name!r} is {_found(node)}", "It must be text (put it in quotes).")


def _found(node: Node) -> str:
    return "empty" if node.value is None else f"{node.plain()!r:.40}"
