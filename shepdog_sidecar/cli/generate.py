import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from shepdog_sidecar.cli.console import say
from shepdog_sidecar.cli.options import run_spec, with_run_options
from shepdog_sidecar.errors import HarnessError


@with_run_options("local")
def command(out: Annotated[Path, Option(metavar="DIR", help="Where to write it.")], **options: Any) -> None:
    """Write the run as a Compose project to commit."""
    from shepdog_sidecar.runtime.docker.address import podman_variables
    from shepdog_sidecar.runtime.docker.compose import compose_command
    from shepdog_sidecar.runtime.docker.generate import generate

    needed = generate(run_spec(options), out, say)
    if needed:
        say(f"The project holds no value for these, so set them when you start it: {', '.join(needed)}")
    compose = "docker compose"
    # The project may be meant for another machine.
    with suppress(HarnessError):
        compose = shlex.join(compose_command())
    if variables := podman_variables():
        # Podman has no BuildKit, and Compose would pull one to run in a container.
        variables["DOCKER_BUILDKIT"] = "0"
    engine = "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items())
    # The services of a Compose file would keep their data from one start to the next.
    steps = [*(["down -v"] if options["compose"] else []), "up --exit-code-from evaluator"]
    commands = " && ".join(f"{engine}{compose} {step}" for step in steps)
    say(f"Start it with: cd {shlex.quote(str(out))} && {commands}")
