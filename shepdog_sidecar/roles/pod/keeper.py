"""Runs the evaluator, and then keeps the Pod alive until the record has been taken home."""

import json
import signal
import subprocess
import sys
import time

from shepdog_sidecar import parcel
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.roles import meeting
from shepdog_sidecar.roles.pod import marks

_TICK_SECONDS = 0.05


def _is_abandoned() -> bool:
    return time.time() - marks.LEASE.stat().st_mtime > parcel.LEASE_SECONDS


def _is_disturbed() -> bool:
    """Whether the cluster is ending the Pod. The signal is blocked, so it stays pending."""
    return bool(signal.sigpending() & meeting.STOP_SIGNALS)


def main(_: list[str]) -> int:
    marks.LEASE.touch()
    evaluator = subprocess.Popen([sys.executable, "-m", "shepdog_sidecar.roles", "evaluator"])
    while (code := evaluator.poll()) is None:
        if _is_disturbed() or marks.STOP.exists() or _is_abandoned():
            if not marks.DELIVERED.exists():
                evaluator.kill()
            evaluator.terminate()
        time.sleep(_TICK_SECONDS)
    draft = marks.ENDED.with_suffix(".draft")
    draft.write_text(json.dumps({"code": code if code >= 0 else 128 - code, "disturbed": _is_disturbed()}))
    draft.rename(marks.ENDED)
    while not marks.RECEIVED.exists():
        if _is_abandoned() or (_is_disturbed() and not marks.DELIVERED.exists()):
            return HarnessError.exit_code
        time.sleep(_TICK_SECONDS)
    return 0
