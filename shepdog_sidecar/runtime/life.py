"""A run's life on the host: start the roles, wait for the evaluator, and leave nothing behind."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from shepdog_sidecar.claim import base as encoder
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.record.chain import SERVICE_RECORD, WIRE
from shepdog_sidecar.runtime.hints import hints
from shepdog_sidecar.runtime.host_services import idle_rules
from shepdog_sidecar.runtime.interface import Bundle, Output, Running, Runtime, Say
from shepdog_sidecar.runtime.orphans import clear_up_in_passing
from shepdog_sidecar.runtime.plan import Plan, make_plan
from shepdog_sidecar.runtime.relay import Relay
from shepdog_sidecar.runtime.result import Result
from shepdog_sidecar.runtime.workspace import prepare_records, workspace
from shepdog_sidecar.settings import Places
from shepdog_sidecar.spec import RunSpec

if TYPE_CHECKING:
    from shepdog_sidecar.runtime.docker.companions.stack import Stack

# From a stop, or the deadline, to the verdict. Past it the roles are taken to be stuck.
_WIND_DOWN_SECONDS = 180.0
# A sidecar that the evaluator never reached would wait for it, long after it has sealed the record.
_SEAL_SECONDS = 30.0
_TICK_SECONDS = 0.05
# Process 1 of a container never sees a signal that comes before its handlers, so a stop is repeated.
_REPEAT_SECONDS = 1.0
_UNDECIDED_CODE = 3
_VERDICT_CODES = (0, 1, _UNDECIDED_CODE)
_OWN_CODES = (0, HarnessError.exit_code)


class Stop:
    """Asks runs to end early. They still seal their records and clean up."""

    def __init__(self) -> None:
        self.asked = False
        self.runs: set[Path] = set()


def execute(spec: RunSpec, output: Output, stop: Stop, stack: "Stack | None" = None) -> Result:
    plan = make_plan(spec, stack=stack)
    for warning in idle_rules(spec.allow):
        output.say(warning)
    clear_up_in_passing(prepare_records(spec.records))
    with _runtime(plan, output) as runtime, workspace(spec.records) as (run, project):
        stop.runs.add(run)
        relay = Relay(output)
        try:
            output.began(run)
            plan.write(Places(project))
            bundle = Bundle(run, project, relay.output, lambda: stop.asked)
            result = _see_through(runtime, bundle, relay, plan, stop)
            if result.verdict == "ANOMALY" and not stop.asked:
                for hint in hints(plan, relay.last_errors):
                    relay.output.say(hint)
            _keep_cassette(plan, Places(project), result, relay.output)
        finally:
            relay.close(gives_up=lambda: stop.asked)
            stop.runs.discard(run)
    if relay.failure:
        raise relay.failure
    return result


def _see_through(runtime: Runtime, bundle: Bundle, relay: Relay, plan: Plan, stop: Stop) -> Result:
    spec = plan.spec
    # The check has as long as the agent had.
    timeout = spec.timeout * (2 if plan.checks.command else 1)
    with runtime.launch(bundle) as running:
        try:
            code, died = _await_evaluator(running, timeout, stop)
        except KeyboardInterrupt:
            # A caller with no signal handler of ours still gets a sealed record.
            stop.asked = True
            _await_evaluator(running, timeout, stop)
            raise
        finally:
            relay.take_the_rest()
            running.collect(bundle.run)
        return _read_result(running, code, died, spec.records / bundle.run.name, bundle.output)


def prepare(plan: Plan, say: Say) -> str | None:
    """Do now what the first run would wait for, such as a build. Returns the id of the agent's image."""
    with _runtime(plan, Output(say=say), for_many=True) as runtime:
        return runtime.image_id


@contextmanager
def _runtime(plan: Plan, output: Output, *, for_many: bool = False) -> Iterator[Runtime]:
    encoder.obtain(plan.settings.reader, output.say)
    # Each runtime is spared the others' imports.
    if plan.spec.local:
        from shepdog_sidecar.runtime.local import LocalRuntime

        yield LocalRuntime(plan)
    elif plan.spec.kubernetes:
        from shepdog_sidecar.runtime.kubernetes.launch import KubernetesRuntime

        yield KubernetesRuntime(plan, output.say, for_many=for_many)
    else:
        from shepdog_sidecar.runtime.docker.engine import engine
        from shepdog_sidecar.runtime.docker.launch import DockerRuntime

        with engine() as client:
            yield DockerRuntime(client, plan, output.say)


def _await_evaluator(running: Running, timeout: float, stop: Stop) -> tuple[int, str | None]:
    """The evaluator's exit code, and the role that ended ahead of it, if one did."""
    deadline = time.monotonic() + timeout + _WIND_DOWN_SECONDS
    codes: dict[str, int] = {}
    next_stop = 0.0
    while (now := time.monotonic()) < deadline:
        if ended := running.wait(_TICK_SECONDS):
            codes[ended.role] = ended.code
            if ended.role == "evaluator":
                # Short of PASS or FAIL, the sidecar may still have a record to seal, or a death to report.
                deadline = now if ended.code in (0, 1) else now + _SEAL_SECONDS
            if codes.keys() >= {"evaluator", "sidecar"}:
                break
        # As Compose does under --exit-code-from, when any role ends the rest are told to finish.
        elif (stop.asked or codes) and now >= next_stop:
            next_stop = now + _REPEAT_SECONDS
            deadline = min(deadline, now + _WIND_DOWN_SECONDS)
            running.stop()
    if "evaluator" not in codes:
        raise HarnessError(
            "The evaluator gave no verdict in time", "Judge the run with `shepdog-sidecar evaluate`."
        )
    # The others follow a dead sidecar so closely that their ends may be heard of first.
    first = "sidecar" if codes.get("sidecar", 0) not in _OWN_CODES else next(iter(codes))
    return codes["evaluator"], None if first == "evaluator" else first


def _read_result(running: Running, code: int, died: str | None, run: Path, output: Output) -> Result:
    if code == _UNDECIDED_CODE and not (run / WIRE).exists():
        from shepdog_sidecar.evaluate.run import judge_deleted

        # The records folder was deleted under the run, so the evaluator had nowhere to put this.
        record = judge_deleted(run).service_record()
        (run / SERVICE_RECORD).write_text(json.dumps(record, indent=2) + "\n")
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
    if result.verdict == "ANOMALY" or not (responses > 0 or plan.spec.cassette_services):
        why = "the run was an ANOMALY" if result.verdict == "ANOMALY" else "no model answered"
        output.say(f"The cassette was not kept: {why}.")
        return
    try:
        shutil.copyfile(places.cassette, plan.spec.cassette)
    except OSError as error:
        raise HarnessError(
            f"Cannot write {plan.spec.cassette}: {error.strerror}", "Make room there."
        ) from error
    count = f"{responses}{'' if plan.spec.cassette_services else ' model'} response{'s' * (responses != 1)}"
    warning = " It holds real data, less secrets." if plan.spec.cassette_services else ""
    output.say(f"Recorded {count} in {plan.spec.cassette}.{warning}")
