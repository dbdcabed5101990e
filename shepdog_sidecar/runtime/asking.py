"""Whether a run's task, its way of giving that to the agent, and its check fit together."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from shepdog_sidecar.afterwards import is_within_folder
from shepdog_sidecar.drivers.endpoint import parse_endpoint
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.pen.addresses import DNS_PORT, PROXY_PORT
from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.runtime.arguments import argument_keys
from shepdog_sidecar.spec import RunSpec
from shepdog_sidecar.text import shown

if TYPE_CHECKING:
    from shepdog_sidecar.scenario.scenario import Scenario

# It goes into a variable, and Linux refuses to start a program with a longer one.
_MAX_TASK_BYTES = 128_000
_GIVE_A_TASK = "Add --task TEXT, or a scenario that has one."


def check_asking(spec: RunSpec, scenario: "Scenario | None") -> None:
    turns = len(scenario.turns) if scenario else 0
    has_task = bool(spec.task or turns or (scenario and scenario.draw(0).task))
    if len((spec.task or "").encode(errors="replace")) > _MAX_TASK_BYTES:
        raise UsageError(f"--task is over {_MAX_TASK_BYTES:,} bytes", "Mount the rest as a file with -v.")
    if turns and not spec.ask:
        raise UsageError("The scenario has `turns`, which only a service can be told", "Add --ask ENDPOINT.")
    if turns and spec.task:
        raise UsageError("--task cannot stand for the scenario's `turns`", "Leave it out.")
    if spec.stdin and spec.ask:
        raise UsageError("--stdin and --ask each give the task", "Keep one.")
    if spec.stdin and not has_task:
        raise UsageError("--stdin has no task to give", _GIVE_A_TASK)
    if spec.check is not None and not spec.check.strip():
        raise UsageError("--check is blank, so it would always pass", "Give a command.")
    for glob in spec.protect:
        if not is_within_folder(glob):
            raise UsageError(
                f"--protect {shown(glob)!r} is not within the working folder", "Write it as in 'tests/**'."
            )
    if spec.ask is None:
        return
    endpoint = parse_endpoint(spec.ask, spec.ask_body, spec.ask_header)
    if endpoint.port in (PROXY_PORT, DNS_PORT, *(scenario.loopback_ports if scenario else ())):
        raise UsageError(
            f"Port {endpoint.port} is taken in the pen, by a mock or by the proxy", "Give the agent another."
        )
    if endpoint.carries_task and not has_task:
        raise UsageError("--ask has no task to give", _GIVE_A_TASK)
    # A service may also read one task from SHEPDOG_TASK, and be set going by a request of its own.
    if not endpoint.carries_task and (turns > 1 or (spec.task and spec.ask_body is None)):
        raise UsageError(
            "The request has no place for the task", """Add --ask-body, as in '{"message": "{task}"}'."""
        )


def header_keys(headers: Sequence[str], masker: Masker) -> list[str]:
    keys = []
    for header in headers:
        is_secret = masker.text(header) != header
        keys += argument_keys([header]) or ([header.partition(":")[2].strip()] if is_secret else [])
    return keys


def without_keys(header: str, keys: Sequence[str]) -> str:
    """Each key gives way to the name under which the sidecar gets it, in its environment."""
    for number, key in enumerate(keys):
        header = header.replace(key, f"{{ARGUMENT_{number}}}")
    return header


def check_storable(spec: RunSpec, masker: Masker) -> None:
    """A generated project holds these as they were typed."""
    typed = {"--task": spec.task, "--ask": spec.ask, "--ask-body": spec.ask_body, "--check": spec.check}
    for flag, text in typed.items():
        if text and masker.literal(text) != text:
            raise UsageError(
                f"{flag} holds a secret, and the project would store it",
                "Give the agent under test a plain made-up value, such as TEST_KEY.",
            )
