"""Which run, of those that a ledger names, stands for a trial."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from shepdog_sidecar.record.chain import WIRE
from shepdog_sidecar.suite.ledger import Attempt, Ledger
from shepdog_sidecar.suite.matrix import Trial
from shepdog_sidecar.suite.outcome import AnyOutcome, Status
from shepdog_sidecar.text import shown


def standing_run(
    ledger: Ledger, trial: Trial, kind: type[AnyOutcome], read: Callable[[Path], AnyOutcome]
) -> AnyOutcome:
    """The first attempt that came to an end of its own. So a later one can never replace a verdict."""
    attempts = ledger.attempts.get(trial.index, [])
    for attempt in attempts:
        if run := _if_it_stands(ledger, trial, attempt, read):
            return named(run, trial)
    if attempts and attempts[-1].error:
        return absent(kind, trial, "ERROR", attempts[-1].error)
    return absent(kind, trial, "MISSING", "it was cut short" if attempts else "it has not run")


def absent(kind: type[AnyOutcome], trial: Trial, status: Status, reason: str) -> AnyOutcome:
    return named(kind(status=status, reason=shown(reason, 600), seed=trial.seed), trial)


def _if_it_stands(
    ledger: Ledger, trial: Trial, attempt: Attempt, read: Callable[[Path], AnyOutcome]
) -> AnyOutcome | None:
    if attempt.run is None:
        return None
    folder = ledger.path.parent / attempt.run
    if attempt.head is None and not (folder / WIRE).exists():
        return None
    run = read(folder)
    if attempt.head is None and run.was_cut_short:
        return None
    if run.status == "BROKEN":
        return run
    if attempt.head not in (None, run.head):
        return run.broken(
            "its head is not the one in the suite's ledger: its end was cut off, or it was rebuilt"
        )
    if (run.seed, run.scenario_sha256) != (trial.seed, trial.pairing.scenario_sha256):
        return run.broken("its seed or its scenario is not the one that the suite asked for")
    return run


def named(run: AnyOutcome, trial: Trial) -> AnyOutcome:
    pairing = trial.pairing
    return replace(run, agent=shown(pairing.agent), scenario=shown(pairing.scenario), trial=trial.number)
