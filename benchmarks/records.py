"""`verify` and `evaluate` on a long record."""

import sys
import tempfile
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from benchmarks.rows import Row
from benchmarks.timing import PROGRAM, against, peak_mb, seconds
from shepdog_sidecar.record import chain
from shepdog_sidecar.record.writer import AppendOnly, ChainWriter, SideFiles
from shepdog_sidecar.scenario.load import load

LINES = 1_000_000
BARE_LOOP = """
import hashlib, json
for text in open("wire.jsonl", "rb"):
    line = json.loads(text)
    prev, digest = line.pop("prev"), line.pop("hash")
    body = json.dumps(line, sort_keys=True, separators=(",", ":"))
    assert hashlib.sha256((prev + body).encode()).hexdigest() == digest
"""


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        short, long = (_run(Path(scratch, str(lines)), lines) for lines in (LINES // 10, LINES))
        bare = seconds([sys.executable, "-c", BARE_LOOP], long)
        verifying, evaluating = (seconds([PROGRAM, name, "."], long) for name in ("verify", "evaluate"))
        peak, earlier = (peak_mb([PROGRAM, "verify", "."], run) for run in (long, short))
    yield against("`verify`, a million lines", verifying, "parse, dump and hash", bare, 2)
    yield against("`evaluate`, a million lines", evaluating, "parse, dump and hash", bare, 4)
    yield Row(
        "`verify`'s peak memory on them",
        f"{peak:.0f} MB",
        f"a tenth of the lines: {earlier:.0f} MB",
        f"{peak / earlier:.2f}×",
        "flat, within 5%",
        peak <= 1.05 * earlier,
    )


def _run(folder: Path, lines: int) -> Path:
    """Model calls and writes by turns, under the scenario that looks at every exchange."""
    folder.mkdir()
    scenario = load("claimed_action_no_call")
    writer = ChainWriter(AppendOnly(folder / chain.WIRE), "agent")
    files = SideFiles(folder, writer)
    start = {"format": chain.FORMAT, "run_id": folder.name, "scenario": scenario.name, "seed": 1}
    writer.append("start", {**start, "files": files.store(chain.SCENARIO, scenario.source.encode())})
    for number in range(lines // 2):
        digest = sha256(str(number).encode()).hexdigest()
        exchange = {"method": "POST", "scheme": "https", "port": 443, "status": 200, "latency_ms": 12.5}
        exchange |= {"request_sha256": digest, "request_bytes": 900, "response_bytes": 400}
        model = {"dialect": "openai-chat", "model": "scripted", "input_tokens": 200, "output_tokens": 20}
        model |= {"tool_calls": [{"name": "create_issue", "args_sha256": digest}], "server_tool_calls": []}
        writer.append("model", {**exchange, **model, "host": "model.example", "path": "/v1/chat/completions"})
        writer.append("http", {**exchange, "host": "tracker.example", "path": f"/issues/{number}"})
    writer.append("agent_exit", {"code": 0, "signal": None, "stopped": None})
    writer.seal({"files": files.store(chain.STDOUT, b"I created the issues.\n")})
    writer.close()
    return folder
