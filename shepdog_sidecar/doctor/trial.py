"""The trial: the probes run once with no pen, as a control, and once in a real one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from shepdog_sidecar.doctor import canary, probes
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.interface import Output
from shepdog_sidecar.runtime.life import Stop, execute
from shepdog_sidecar.spec import RunSpec

PROBES = Path(probes.__file__).read_text()
CANARY = Path(canary.__file__).read_text()


@dataclass(frozen=True)
class Trial:
    # Probes that reach the canary with no pen, and those that do not even then, which show nothing.
    proven: list[str]
    unproven: list[str]
    escaped: list[str]
    # The agent could bind a port of the pen's.
    took_ports: bool
    vsock: bool
    # The ways out that were open to a companion. None where there are no companions, as under --local.
    from_companion: list[str] | None = None


def hold_trial(
    spec: RunSpec,
    addresses: list[str],
    control: Callable[[], None],
    heard: Callable[[], list[str]],
    stop: Stop,
) -> Trial:
    """`heard` gives every line that the canary has printed so far."""
    printed = bytearray()
    command = [*spec.command, "-c", PROBES, *addresses]
    spec = replace(spec, command=command, egress="listed", allow=[probes.ALLOWED], timeout=120)
    before = len(heard())
    result = execute(spec, Output(stdout=printed.extend), stop)
    if not result.passed or b"finished" not in printed:
        raise HarnessError(f"The probes did not run to their end: {result.reason}", "Try again.")
    from_pen = heard()[before:]
    control()
    names = probes.ways(*[*addresses, ""][:2])
    reached = named(heard()[before + len(from_pen) :], list(names))
    escaped = named(from_pen, list(names)) or (["a connection with no token"] if from_pen else [])
    unproven = [name for name in names if name not in reached]
    return Trial(reached, unproven, escaped, b"took" in printed, b"vsock" in printed)


def named(lines: list[str], names: list[str]) -> list[str]:
    data = b"\n".join(map(bytes.fromhex, lines))
    return [name for name in names if probes.token(name) in data]
