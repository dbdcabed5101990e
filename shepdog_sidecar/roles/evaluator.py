"""The evaluator: waits for this start's seal, or for the sidecar's death, and gives the verdict."""

import contextlib
import importlib
import json
import os
import signal
import threading
from pathlib import Path
from typing import Any

from shepdog_sidecar.claim import Reader
from shepdog_sidecar.errors import HarnessError, ShepdogError
from shepdog_sidecar.evaluate.run import DELETED, judge_deleted, judge_run
from shepdog_sidecar.evaluate.summary import verdict_lines
from shepdog_sidecar.evaluate.table import EXIT_CODES
from shepdog_sidecar.record.chain import SERVICE_RECORD, WIRE
from shepdog_sidecar.roles import meeting
from shepdog_sidecar.roles.process import become_owner, stop_with_parent
from shepdog_sidecar.settings import Places


def _load(reader: Reader) -> None:
    """While the agent runs. A declared outcome does not wait for it, and a reading meets its error again."""
    with contextlib.suppress(ShepdogError):
        reader.load()


def _load_meanwhile(reader: Reader) -> None:
    # The thread inherits this. If it took a stop signal, the main thread would sleep on and never handle it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, meeting.STOP_SIGNALS)
    threading.Thread(target=_load, args=[reader], daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def main(arguments: list[str]) -> int:
    # numpy would start a thread for each processor, and the reader uses one.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    places = Places(Path())
    records = places.records.resolve()
    sidecar = meeting.connect(places.evaluator_socket)
    if "--local" in arguments:
        stop_with_parent()
    else:
        become_owner(records)

    def ask_to_stop(*_: object) -> None:
        with contextlib.suppress(OSError):
            sidecar.send(b"!")

    # Compose signals every service as soon as one exits. The verdict must still be given.
    for number in meeting.STOP_SIGNALS:
        signal.signal(number, ask_to_stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, meeting.STOP_SIGNALS)

    # Either reader needs this one, and the sidecar is slow to say which it will be.
    _load_meanwhile(Reader("small"))
    news: dict[str, Any] = {}
    with contextlib.suppress(ConnectionError):
        for line in sidecar.makefile():
            news |= json.loads(line)
            if "sealed" in news or "failed" in news:
                break
            _load_meanwhile(Reader(news["reader"]))
            if news.get("scenario"):
                importlib.import_module("shepdog_sidecar.scenario.load")
    # The sidecar leaves when this socket closes, which must not be before the verdict is out.
    sidecar.detach()
    if "failed" in news:
        raise HarnessError(*news["failed"])
    if "run" not in news:
        raise HarnessError("The sidecar died before it began a record", "Read its log.")

    folder = records / news["run"]
    try:
        judgement = judge_run(folder) if (folder / WIRE).exists() else judge_deleted(folder)
    except FileNotFoundError:
        # The records folder itself is gone.
        print(f"ANOMALY  {DELETED}")
        return EXIT_CODES["ANOMALY"]
    record = judgement.service_record()
    try:
        (folder / SERVICE_RECORD).write_text(json.dumps(record, indent=2) + "\n")
    except OSError as error:
        with contextlib.suppress(OSError):
            (folder / SERVICE_RECORD).unlink()
        raise HarnessError(
            f"The verdict is {judgement.verdict}, but {SERVICE_RECORD} cannot be written: {error.strerror}",
            "Make room in the records folder.",
        ) from error
    print("\n".join(verdict_lines(record, Path(news["label"], news["run"]))))
    return judgement.exit_code
