import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from shepdog_sidecar.cli.console import say
from shepdog_sidecar.cli.options import run_spec, with_run_options
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.spec import RunSpec


@with_run_options("local")
def command(out: Annotated[Path, Option(metavar="DIR", help="Where to write it.")], **options: Any) -> None:
    """Write the run as a Compose project, or a Kubernetes Job, to commit."""
    spec = run_spec(options)
    (_job if spec.kubernetes else _project)(spec, out)


def _job(spec: RunSpec, out: Path) -> None:
    from shepdog_sidecar.runtime.kubernetes.generate import MANIFESTS, generate

    name, keys = generate(spec, out, say)
    kubectl = shlex.join(["kubectl", *(["--namespace", spec.namespace] if spec.namespace else [])])
    if keys:
        values = " ".join(f'--from-literal={key}="${key}"' for key in keys)
        say(f"It holds no key, so first: {kubectl} create secret generic {name} {values}")
    say(f"Start it with: {kubectl} create -f {shlex.quote(str(out / MANIFESTS))}")
    say(f"Read the verdict with: {kubectl} logs -f job/{name} -c evaluator")


def _project(spec: RunSpec, out: Path) -> None:
    from shepdog_sidecar.runtime.docker.address import podman_variables
    from shepdog_sidecar.runtime.docker.compose import compose_command
    from shepdog_sidecar.runtime.docker.generate import generate

    needed = generate(spec, out, say)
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
    steps = [*(["down -v"] if spec.compose else []), "up --exit-code-from evaluator"]
    commands = " && ".join(f"{engine}{compose} {step}" for step in steps)
    say(f"Start it with: cd {shlex.quote(str(out))} && {commands}")
