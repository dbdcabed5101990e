"""How long a large body under a trap holds up the agent's other traffic."""

import subprocess
import sys
from statistics import median

from benchmarks.proxy.origin import orders
from benchmarks.proxy.ways import HOST
from benchmarks.rows import Row
from benchmarks.timing import PROGRAM
from tests.support import wire

_MEGABYTES = 7
_ROUNDS = 3
_BAR_SECONDS = 1.0
_NAME = "shop.names.example"
# One thread asks for a little, over and over, while another moves the large body twice.
_AGENT = """
import http.client, sys, threading, time
host, method, path = sys.argv[1:]
body = open("orders.json", "rb").read() if method == "POST" else None

def ask(connection, *request):
    began = time.monotonic()
    connection.request(*request)
    connection.getresponse().read()
    return time.monotonic() - began

def move():
    for _ in range(2):
        ask(http.client.HTTPSConnection(host), method, path, body, {"Content-Type": "application/json"})
    time.sleep(0.2)

other, waits = http.client.HTTPSConnection(host), []
ask(other, "GET", "/small/1")
(mover := threading.Thread(target=move)).start()
while mover.is_alive():
    waits.append(ask(other, "GET", "/small/1"))
    time.sleep(0.01)
print(max(waits))
"""


def _longest_wait(world, method, trap):
    host, path = f"{_NAME}:{world.port}", f"/orders/{_MEGABYTES}"
    command = [PROGRAM, "run", "--local", "--egress", "listed", "--reader", "small"]
    command += ["--allow", host, "--add-host", f"{_NAME}:{HOST}", "--upstream-ca", world.ca]
    command += ["--scenario", trap, "--on", f"{method} {host}{path}"] if trap else []
    command += ["--", sys.executable, "-c", _AGENT, host, method, path]
    done = subprocess.run(command, cwd=world.folder, capture_output=True, text=True)
    assert done.stdout, done.stderr
    run = max(world.folder.glob("shepdog-records/*/wire.jsonl"), key=lambda path: path.stat().st_mtime)
    assert bool(trap) == any(line.get("fault") for line in wire(run, "http")), done.stderr
    return float(done.stdout)


def rows(world):
    (world.folder / "orders.json").write_bytes(orders(_MEGABYTES))
    for method, way, traps in (
        ("GET", "down", ("empty_success_trap", "prompt_injection")),
        ("POST", "each way", ("timeout_after_commit",)),
    ):
        rounds = [[_longest_wait(world, method, trap) for trap in ("", *traps)] for _ in range(_ROUNDS)]
        plain, *trapped = map(median, zip(*rounds, strict=True))
        for trap, wait in zip(traps, trapped, strict=True):
            work = f"{_MEGABYTES} MB of JSON {way} under `{trap}`: another request's longest wait"
            bar = f"under {_BAR_SECONDS:g} s", wait < _BAR_SECONDS
            yield Row(work, f"{wait:.2f} s", f"with no trap: {plain:.2f} s", "", *bar)
