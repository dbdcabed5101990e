"""A run's life on the host: start the roles, wait for the evaluator, and leave nothing behind."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shepdog_sidecar.claim import base as encoder
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.record.chain import SERVICE_RECORD
from shepdog_sidecar.runtime.interface import Bundle, Output, Running, Runtime, Say
from shepdog_sidecar.runtime.plan import Plan, make_plan
from shepdog_sidecar.runtime.result import Result
from shepdog_sidecar.runtime.workspace import prepare_records, workspace
from shepdog_sidecar.settings import Places
from shepdog_sidecar.spec import RunSpec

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
            plan.write(Places(project))
            with runtime.launch(Bundle(run, project, output)) as running:
                try:
                    code, died = _await_evaluator(running, spec.timeout, stop)
                except KeyboardInterrupt:
                    # A caller with no signal handler of ours still gets a sealed record.
                    stop.asked = True
                    _await_evaluator(running, spec.timeout, stop)
                    raise
                finally:
                    running.collect(run)
                result = _read_result(running, code, died, spec.records / run.name, output)
            _keep_cassette(plan, Places(project), result, output)
        finally:
            stop.runs.discard(run)
    return result


def prepare(plan: Plan, say: Say) -> str | None:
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
    encoder.obtain(plan.settings.reader, output.say)
    # Each runtime is spared the other's imports.
    if plan.spec.local:
        from shepdog_sidecar.runtime.local import LocalRuntime

        yield LocalRuntime(plan)
    else:
        from shepdog_sidecar.runtime.docker.engine import engine
        from shepdog_sidecar.runtime.docker.launch import DockerRuntime

        with engine() as client:
            yield DockerRuntime(client, plan, output.say)


def _await_evaluator(running: Running, timeout: float, stop: Stop) -> tuple[int, str | None]:
    """The evaluator's exit code, and the role that ended ahead of it, if one did."""
    deadline = time.monotonic() + timeout + _WIND_DOWN_SECONDS
    codes: dict[str, int] = {}
    stopping = False
    while time.monotonic() < deadline:
        if not (ended := running.wait(_TICK_SECONDS)):
            # As Compose does under --exit-code-from, when any role ends the rest are told to finish.
            if (stop.asked or codes) and not stopping:
                stopping = True
                deadline = min(deadline, time.monotonic() + _WIND_DOWN_SECONDS)
                running.stop()
            continue
        codes[ended.role] = ended.code
        # Short of PASS or FAIL, the sidecar may still have a record to seal, or a death to report.
        if "evaluator" in codes and (codes["evaluator"] in (0, 1) or "sidecar" in codes):
            # The others follow a dead sidecar so closely that their ends may be heard of first.
            first = "sidecar" if codes.get("sidecar", 0) not in _OWN_CODES else next(iter(codes))
            return codes["evaluator"], None if first == "evaluator" else first
    raise HarnessError(
        "The evaluator gave no verdict in time", "Judge the run with `shepdog-sidecar evaluate`."
    )


def _read_result(running: Running, code: int, died: str | None, run: Path, output: Output) -> Result:
    if code not in _VERDICT_CODES or not (run / SERVICE_RECORD).exists():
        raise _failure(running, code, died, run)
    result = Result(run, code, json.loads((run / SERVICE_RECORD).read_bytes()))
    if result.verdict == "ANOMALY":
        for line in running.log("sidecar").splitlines():
            output.say(line)
        if died and died != "agent" and (ending := running.cause_of_end(died)) != "exit 0":
            output.say(f"The {died} died: {ending}.")
        elif "memory" in (ending := running.cause_of_end("agent")):
            output.say(f"The agent died: {ending}.")
    return result


def _failure(running: Running, code: int, died: str | None, run: Path) -> HarnessError:
    def last_line(role: str) -> str:
        return running.log(role).strip().rpartition("\n")[2]

    if code == HarnessError.exit_code and (said := last_line("evaluator")):
        if died not in (None, "agent") and said.endswith("Read its log."):
            problem = (
                f"The {died} died ({running.cause_of_end(died)}): {last_line(died) or 'it said nothing'}"
            )
            return HarnessError(problem, "Run `shepdog-sidecar doctor`.")
        problem, _, remedy = said.rpartition(". ")
        return HarnessError(problem or said, remedy if problem else "Please report it.")
    return HarnessError(
        f"The evaluator died ({running.cause_of_end('evaluator')})",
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
