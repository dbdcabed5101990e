import json
from typing import Annotated

from typer import Argument, Option

from shepdog_sidecar.text import printable


def command(
    scenario: Annotated[
        str | None, Argument(metavar="[NAME|FILE]", help="A built-in to print, or a file to check.")
    ] = None,
    schema: Annotated[bool, Option("--schema", help="Print the JSON Schema of a scenario file.")] = False,
) -> None:
    """List the built-in scenarios, print one, or check a file."""
    from shepdog_sidecar.scenario.load import builtin_names, builtin_text, json_schema, load

    if schema:
        print(json.dumps(json_schema(), indent=2))
    elif scenario is None:
        for name in builtin_names():
            print(f"{name:<24}{load(name).description}")
    elif scenario in builtin_names():
        print(builtin_text(scenario), end="")
    else:
        print(printable(f"{scenario} is a valid scenario: {load(scenario).name}"))
