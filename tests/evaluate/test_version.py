"""`verify` judges a run again when this release made it, so verdicts may change only with the version."""

from hashlib import sha256
from pathlib import Path

import pytest

from shepdog_sidecar.claim import Reader
from shepdog_sidecar.claim.readers import WEIGHTS
from shepdog_sidecar.evaluate.run import judge_run
from shepdog_sidecar.record.chain import canonical
from shepdog_sidecar.version import VERSION
from tests.record.chains import RUN
from tests.scenario.agents import AGENTS, ON_AGENTS, ON_ROUTES
from tests.scenario.runs import Run

FINGERPRINTS = Path(__file__).with_name("fingerprints.txt")
# These differ between two runs of one agent.
OF_THE_CLOCK = ("session_start_ts", "session_end_ts", "duration_seconds", "chain_head", "event_log")


def judged(folder):
    record = judge_run(folder, reader=Reader("small")).service_record()
    record["behavioral_signals"]["total_latency_ms"] = None
    return canonical(record | dict.fromkeys((*OF_THE_CLOCK, "generated_by")))


@pytest.mark.slow
def test_verdicts_change_only_with_the_version(tmp_path):
    cases = [(name, (), agent) for (name, _), (agent, _) in AGENTS.items()]
    cases += [(name, [ON_ROUTES[name]], agent) for (name, _), (agent, _) in ON_AGENTS.items()]
    digest = sha256()
    for number, (name, on, agent) in enumerate(cases):
        Run(tmp_path / str(number), name, on=on).play(agent)
    for folder in (*sorted(tmp_path.iterdir()), RUN, *sorted(RUN.with_name("0.1.0").iterdir())):
        digest.update(judged(folder).encode())
    for weights in sorted(WEIGHTS.iterdir()):
        digest.update(weights.read_bytes())
    known = dict(line.split() for line in FINGERPRINTS.read_text().splitlines())
    assert known.get(VERSION) == digest.hexdigest()[:16], (
        f"Verdicts have changed. Raise VERSION, and add a line with it and {digest.hexdigest()[:16]} to "
        f"{FINGERPRINTS.name}. Never change the line of a version that was released."
    )
