"""What a large suite costs the command, and a real API server. The Pods are simulated. It needs root."""

import os
import time
from collections import Counter
from collections.abc import Iterator

from benchmarks import simulated_node
from benchmarks.rows import Row
from tests.engines.node import Node, empty_node

AT_A_TIME = 100
# With no real node, the other controllers would evict its Pods.
_CONTROLLERS = (
    "--controllers=job,garbagecollector,serviceaccount",
    "--kube-api-qps=500",
    "--kube-api-burst=500",
)


def rows() -> Iterator[Row]:
    with empty_node() as node:
        node.start_control_plane(*_CONTROLLERS)
        files = node.files / "admin.yaml", node.files / "server.pem"
        node.box.serve(simulated_node.PORT, simulated_node.__file__, *files)
        small, large = _suite(node, 100), _suite(node, 1000)
    for name in small:
        ratio = large[name] / small[name]
        work = f"1,000 simulated trials on Kubernetes, {AT_A_TIME} at a time: {name}"
        bar = ("10× or less", ratio <= 10) if name != "seconds" else ()
        yield Row(work, f"{large[name]:,.0f}", f"100: {small[name]:,.0f}", f"{ratio:.1f}×", *bar)


def _suite(node: Node, trials: int) -> dict[str, float]:
    folder, before, began = node.folder(), len(node.calls()), time.monotonic()
    agent = ["--kubernetes", "--image", "agent", "--entrypoint", "agent", "-e", "API_KEY"]
    size = ["--repeat", trials, "--jobs", AT_A_TIME]
    with (folder / "log").open("w") as log:
        process = node.start(
            folder, "suite", *agent, *size, env={"API_KEY": "made-up"}, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    seconds, calls = time.monotonic() - began, Counter(each["verb"] for each in node.calls()[before:])
    if status or len([*folder.glob("*/*/record.json")]) != trials or node.leftovers():
        raise RuntimeError(
            f"The suite did not pass, or left something:\n{(folder / 'log').read_text()[-2000:]}"
        )
    return {
        "peak memory in MB": usage.ru_maxrss / 1024,
        "API calls": calls.total(),
        "watches opened": calls["watch"],
        "seconds": seconds,
    }
