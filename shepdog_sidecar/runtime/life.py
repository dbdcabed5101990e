"""A run's life on the host: start the roles, wait for the evaluator, and leave nothing behind."""

import json
import queue
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.record.chain import SERVICE_RECORD
from shepdog_sidecar.runtime.interface import Output, Process, Runtime
from shepdog_sidecar.runtime.plan import Plan, make_plan
from shepdog_sidecar.runtime.result import Result
from shepdog_sidecar.runtime.spec import RunSpec
from shepdog_sidecar.runtime.workspace import prepare_records, workspace
from shepdog_sidecar.settings import Places

# From a stop, or the deadline, to the verdict. Past it the roles are taken to be stuck.
_WIND_DOWN_SECONDS = 180.0
_TICK_SECONDS = 0.05
_VERDICT_CODES = (0, 1, 3)
_OWN_CODES = (0, HarnessError.exit_code)


class Stop:
    """Asks runs to end early. They still seal their records and clean up."""

    def __init__(self) -> None:
        self.asked = False
        self.runs: set[Path] = set()


def execute(spec: RunSpec, output: Output, stop: Stop) -> Result:
    plan = make_plan(spec)
    prepare_records(spec.records)
    with _runtime(plan, output) as runtime, workspace(spec.records) as (run, project):
        stop.runs.add(run)
        try:
            output.began(run)
            with runtime.start(run, project, output) as roles:
                try:
                    code, died = _await_evaluator(roles, spec.timeout, stop)
                except KeyboardInterrupt:
                    # A caller with no signal handler of ours still gets a sealed record.
                    stop.asked = True
                    _await_evaluator(roles, spec.timeout, stop)
                    raise
                result = _read_result(roles, code, died, spec.records / run.name, output)
            _keep_cassette(plan, Places(project), result, output)
        finally:
            stop.runs.discard(run)
    return result


def prepare(plan: Plan, say: Callable[[str], None]) -> str | None:
    """Do now what the first run would wait for, such as a build. Returns the id of the agent's image."""
    with _runtime(plan, Output(say=say)) as runtime:
        return runtime.image_id


def clear_up(records: Path, *, on_engine: bool) -> None:
    """End the runs in this folder whose command was killed, and remove what they left."""
    from shepdog_sidecar.runtime.docker import clean, engine

    if on_engine:
        with engine.engine() as client:
            clean.clean_engine(client, False, only=records)
    clean.clean_projects(records)


@contextmanager
def _runtime(plan: Plan, output: Output) -> Iterator[Runtime]:
    # Each runtime is spared the other's imports.
    if plan.spec.local:
        from shepdog_sidecar.runtime.local import LocalRuntime

        yield LocalRuntime(plan)
    else:
        from shepdog_sidecar.runtime.docker.containers import DockerRuntime
        from shepdog_sidecar.runtime.docker.engine import engine

        with engine() as client:
            yield DockerRuntime(client, plan, output.say)


def _await_evaluator(roles: dict[str, Process], timeout: float, stop: Stop) -> tuple[int, str | None]:
    """The evaluator's exit code, and the role that ended ahead of it, if one did."""
    ended: queue.SimpleQueue[tuple[str, int]] = queue.SimpleQueue()
    for name in roles:
        threading.Thread(target=lambda name=name: ended.put((name, roles[name].wait())), daemon=True).start()
    deadline = time.monotonic() + timeout + _WIND_DOWN_SECONDS
    codes: dict[str, int] = {}
    stopping = False
    while time.monotonic() < deadline:
        try:
            name, code = ended.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            # As Compose does under --exit-code-from, when any role ends the rest are told to finish.
            if (stop.asked or codes) and not stopping:
                stopping = True
                deadline = min(deadline, time.monotonic() + _WIND_DOWN_SECONDS)
                roles["sidecar"].terminate()
                roles["evaluator"].terminate()
            continue
        codes[name] = code
        # Short of PASS or FAIL, the sidecar may still have a record to seal, or a death to report.
        if "evaluator" in codes and (codes["evaluator"] in (0, 1) or "sidecar" in codes):
            # The others follow a dead sidecar so closely that their ends may be heard of first.
            first = "sidecar" if codes.get("sidecar", 0) not in _OWN_CODES else next(iter(codes))
            return codes["evaluator"], None if first == "evaluator" else first
    raise HarnessError(
        "The evaluator gave no verdict in time", "Judge the run with `shepdog-sidecar evaluate`."
    )


def _read_result(roles: dict[str, Process], code: int, died: str | None, run: Path, output: Output) -> Result:
    if code not in _VERDICT_CODES or not (run / SERVICE_RECORD).exists():
        raise _failure(roles, code, died, run)
    result = Result(run, code, json.loads((run / SERVICE_RECORD).read_bytes()))
    if result.verdict == "ANOMALY":
        for line in roles["sidecar"].log().splitlines():
            output.say(line)
        if died and died != "agent" and (ending := roles[died].obituary()) != "exit 0":
            output.say(f"The {died} died: {ending}.")
        elif "memory" in (ending := roles["agent"].obituary()):
            output.say(f"The agent died: {ending}.")
    return result


def _failure(roles: dict[str, Process], code: int, died: str | None, run: Path) -> HarnessError:
    def last_line(role: str) -> str:
        return roles[role].log().strip().rpartition("\n")[2]

    if code == HarnessError.exit_code and (said := last_line("evaluator")):
        if died not in (None, "agent") and said.endswith("Read its log."):
            problem = f"The {died} died ({roles[died].obituary()}): {last_line(died) or 'it said nothing'}"
            return HarnessError(problem, "Run `shepdog-sidecar doctor`.")
        problem, _, remedy = said.rpartition(". ")
        return HarnessError(problem or said, remedy if problem else "Please report it.")
    return HarnessError(
        f"The evaluator died ({roles['evaluator'].obituary()})",
        f"Judge what was recorded with: shepdog-sidecar evaluate {run}",
    )


def _keep_cassette(plan: Plan, places: Places, result: Result, output: Output) -> None:
    if plan.settings.cassette != "record" or plan.spec.cassette is None:
        return
    responses = places.cassette.read_bytes().count(b"\n") - 1
    if result.verdict == "ANOMALY" or responses < 1:
        why = "the run was an ANOMALY" if responses > 0 else "no model answered"
        output.say(f"The cassette was not kept: {why}.")
        return
    try:
        shutil.copyfile(places.cassette, plan.spec.cassette)
    except OSError as error:
        raise HarnessError(
            f"Cannot write {plan.spec.cassette}: {error.strerror}", "Make room there."
        ) from error
    output.say(f"Recorded {responses} model responses in {plan.spec.cassette}.")
