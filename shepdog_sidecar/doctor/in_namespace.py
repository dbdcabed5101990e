"""The trial with no Docker, all in a new network namespace where the canary is the resolver."""

import json
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from shepdog_sidecar.doctor import probes
from shepdog_sidecar.doctor.trial import CANARY, PROBES, Trial, hold_trial
from shepdog_sidecar.errors import HarnessError, ShepdogError
from shepdog_sidecar.runtime.life import Stop
from shepdog_sidecar.runtime.local import check_host
from shepdog_sidecar.spec import RunSpec

_V4, _V6 = "10.99.0.2", "fd5e:99::2"


def local_trial(records: Path) -> Trial:
    command = [check_host()["unshare"], "-rnm", sys.executable, "-P", "-m", __name__, str(records)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2]
        raise HarnessError(f"The trial could not be held: {said}", "Try `run --local -- true`.")
    return Trial(**json.loads(done.stdout))


def _inside(scratch: Path, records: Path) -> Trial:
    def ip(words: str) -> bool:
        return subprocess.run([check_host()["ip"], *words.split()], capture_output=True).returncode == 0

    ip("link set lo up")
    addresses = [address for address in (_V4, _V6) if ip(f"address add {address} dev lo")]
    for name, text in {
        "hosts": f"{_V4} {probes.CANARY} {probes.ALLOWED}\n",
        "resolv.conf": f"nameserver {_V4}\noptions timeout:1 attempts:1\n",
    }.items():
        (scratch / name).write_text(text)
        subprocess.run(["mount", "--bind", scratch / name, f"/etc/{name}"], check=True)

    def control() -> None:
        subprocess.run([sys.executable, "-c", PROBES, *addresses], capture_output=True, check=True)

    log = scratch / "heard"
    with log.open("wb") as file:
        canary = subprocess.Popen([sys.executable, "-c", CANARY], stdout=file, stderr=subprocess.PIPE)
    try:
        if not (canary.stderr and canary.stderr.readline().startswith(b"ready")):
            raise HarnessError("The canary did not start", "Try again.")
        (work := scratch / "work").mkdir()
        spec = RunSpec(local=True, command=[sys.executable], workdir=str(work), records=records)
        return hold_trial(spec, addresses, control, lambda: log.read_text().split(), Stop())
    finally:
        canary.kill()


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(asdict(_inside(Path(folder), Path(sys.argv[1])))))
    except ShepdogError as error:
        sys.exit(str(error))
