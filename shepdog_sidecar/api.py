"""The Python API, for running an agent from a test."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.runs import DEFAULT_RECORDS, find_run
from shepdog_sidecar.runtime.life import Stop, execute
from shepdog_sidecar.runtime.processes import Output
from shepdog_sidecar.runtime.result import Result
from shepdog_sidecar.runtime.spec import DEFAULT_TIMEOUT, RunSpec

__all__ = ["Result", "evaluate_run", "run_agent"]

StrPath = str | os.PathLike[str]


def run_agent(
    image: str | None = None,
    *,
    local: bool = False,
    command: Sequence[str] = (),
    scenario: StrPath | None = None,
    on: Sequence[str] = (),
    seed: int | None = None,
    require_completion: bool = False,
    answer_from: str = "auto",
    reader: Literal["auto", "encoder", "small"] = "auto",
    cassette: StrPath | None = None,
    records: StrPath = DEFAULT_RECORDS,
    caller: str | None = None,
    signing_key: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    env_file: Sequence[StrPath] = (),
    volume: Sequence[str] = (),
    entrypoint: str | None = None,
    user: str | None = None,
    workdir: StrPath | None = None,
    read_only: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    memory: str | None = None,
    max_requests: int | None = None,
    max_tokens: int | None = None,
    network: str | None = None,
    egress: Literal["open", "listed"] = "open",
    allow: Sequence[str] = (),
    deny: Sequence[str] = (),
    passthrough: Sequence[str] = (),
    secret: Sequence[str] = (),
    add_host: Sequence[str] = (),
    upstream_ca: StrPath | None = None,
) -> Result:
    """Run an agent once. Each argument is the option of `shepdog-sidecar run` with that name.

    The agent's output goes to `sys.stdout` and `sys.stderr`, where pytest captures it. Raises
    `UsageError` for a bad argument or file, and `HarnessError` when no verdict could be reached.
    """
    options = dict(locals())
    for name in ("command", "on", "env_file", "volume", "allow", "deny", "passthrough", "secret", "add_host"):
        if isinstance(options[name], str | os.PathLike):
            raise UsageError(f"{name} takes a list", f"Write {name}=[...]")
        options[name] = [(Path if name == "env_file" else os.fspath)(each) for each in options[name]]
    for name in ("cassette", "records", "signing_key", "upstream_ca"):
        options[name] = options[name] and Path(options[name])
    for name in ("scenario", "workdir"):
        options[name] = options[name] and os.fspath(options[name])
    options["env"] = [f"{name}={value}" for name, value in (env or {}).items()]
    output = Output(
        lambda data: sys.stdout.write(data.decode(errors="replace")),
        lambda data: sys.stderr.write(data.decode(errors="replace")),
        lambda text: print(text, file=sys.stderr),
    )
    return execute(RunSpec(**options), output, Stop())


def evaluate_run(run: StrPath, *, scenario: StrPath | None = None, answer: str | None = None) -> Result:
    """Judge a stored run again, by another scenario or final message if given. Nothing is written."""
    from shepdog_sidecar.evaluate.run import judge_run, trapped_routes
    from shepdog_sidecar.scenario.load import load

    folder = find_run(Path(run))
    other = None
    if scenario is not None:
        other = load(os.fspath(scenario))
        if other.takes_on and (routes := trapped_routes(folder)):
            other = load(os.fspath(scenario), routes)
    judgement = judge_run(folder, other, answer)
    return Result(folder, judgement.exit_code, judgement.service_record())
