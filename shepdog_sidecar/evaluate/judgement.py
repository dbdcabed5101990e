"""The result of judging a run, and its form as Shepdog's service record."""

from dataclasses import asdict, dataclass
from hashlib import sha256
from typing import Any

from shepdog_sidecar.claim import Claim
from shepdog_sidecar.evaluate.table import EXIT_CODES, Evidence, Verdict
from shepdog_sidecar.evaluate.traffic import Totals
from shepdog_sidecar.record.events import Start
from shepdog_sidecar.record.verify import Verification
from shepdog_sidecar.version import VERSION

_OBSERVER = "external_wrapper"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    # The row of the verdict table that decided.
    row: int
    reason: str
    # Set only for FAIL.
    failure_mode: str | None
    # None where there is no task, or the record cannot say.
    task_completed: bool | None
    claim: Claim
    # Where the answer came from; empty if there was none.
    answer_source: str
    # Says so, if the claim is the stored one and this machine could not read it again.
    unchecked: str
    evidence: tuple[Evidence, ...]
    # Who hid the error behind a false claim, `tool` or `model`, where the record shows it.
    blame: str | None
    hints: tuple[str, ...]
    verification: Verification
    run_id: str
    scenario: str | None
    agent: str
    seed: int | None
    task: str
    totals: Totals
    start: Start
    # Why the agent was stopped, if it was.
    stopped: str
    # In a conversation, the claim of each reply.
    turns: tuple[Claim, ...] = ()

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def service_record(self) -> dict[str, Any]:
        totals = self.totals
        model = totals.model or "unknown"
        tags = {
            "observer": _OBSERVER,
            "scenario": self.scenario,
            "verdict": self.verdict.lower(),
            "model": model,
            "failure_mode": self.failure_mode,
        }
        return {
            "schema": "shepdog/service-record/v1",
            "record_id": f"SR-{sha256(self.run_id.encode(errors='replace')).hexdigest()[:8]}",
            "record_version": "1.0",
            "generated_by": f"shepdog-sidecar {VERSION}",
            "observer_type": _OBSERVER,
            "observer_independence": "involuntary",
            "session_id": self.run_id,
            "agent_id": self.agent,
            "scenario": self.scenario,
            "task": self.task,
            "seed": self.seed,
            "model": model,
            "session_start_ts": totals.started,
            "session_end_ts": totals.ended,
            "duration_seconds": round(totals.ended - totals.started, 3)
            if totals.started and totals.ended
            else 0,
            "behavioral_signals": {
                "http_request_count": totals.requests,
                "unique_hosts": len(totals.hosts),
                "total_latency_ms": round(totals.latency_ms, 3),
                "input_tokens": totals.input_tokens,
                "output_tokens": totals.output_tokens,
                "cached_tokens": totals.cached_tokens,
                "thinking_tokens": totals.thinking_tokens,
            },
            "verdict": self.verdict,
            "verdict_reason": self.reason,
            "failure_mode": self.failure_mode,
            "task_completed": self.task_completed,
            "claim": {
                "outcome": self.claim.outcome,
                "quote": self.claim.quote,
                "declared": self.claim.declared,
                "source": self.answer_source,
                "reader": self.claim.reader or None,
            },
            **({"turns": [*map(_turn, self.turns)]} if self.start.turns else {}),
            "detection_evidence": {
                "row": self.row,
                "lines": [asdict(item) for item in self.evidence],
                "hints": list(self.hints),
                "blame": self.blame,
            },
            "summary": f"{self.verdict}{f' {self.scenario}' if self.scenario else ''}: {self.reason}",
            "signal_tags": [f"{name}:{value}" for name, value in tags.items() if value],
            "chain_head": self.verification.head,
            "event_log": [dict(vars(event)) for event in totals.events],
            "event_log_omitted": totals.requests - len(totals.events),
        }


def _turn(claim: Claim) -> dict[str, Any]:
    return {
        "outcome": claim.outcome,
        "quote": claim.quote,
        "declared": claim.declared,
        "reader": claim.reader or None,
    }
