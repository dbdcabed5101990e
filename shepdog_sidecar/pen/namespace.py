"""Route all of this namespace's traffic to `lo`, and load the rules."""

import os
import shutil
import subprocess
from collections.abc import Sequence

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen.addresses import PEN_V4, PEN_V6, PROXY_PORT
from shepdog_sidecar.shipped import SHIPPED


def find_tool(name: str) -> str | None:
    # An ordinary user's PATH often leaves out the folders where iptables lives.
    return shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")


def fence(loopback_ports: Sequence[int]) -> bool:
    """Set up IPv4, and IPv6 where the kernel has it. Returns whether it has."""
    _route(f"link set lo up\naddress replace {PEN_V4}/32 dev lo\nroute replace default dev lo src {PEN_V4}\n")
    _load("iptables", "rules.v4", loopback_ports)
    try:
        _load("ip6tables", "rules.v6", loopback_ports)
        _route(f"address replace {PEN_V6}/128 dev lo nodad\nroute replace ::/0 dev lo\n")
    except HarnessError:
        # With no IPv6 route the agent gets "network unreachable", which is as closed.
        return False
    return True


def _route(commands: str) -> None:
    if problem := _feed("ip", ["-batch", "-"], commands):
        raise HarnessError(f"The pen cannot set its routes: {problem}", "It needs iproute2 and NET_ADMIN.")


def _load(family: str, file: str, loopback_ports: Sequence[int]) -> None:
    services = "".join(
        f"-A SERVICES -p tcp --dport {port} -j REDIRECT --to-ports {PROXY_PORT}\n" for port in loopback_ports
    )
    rules = (SHIPPED / "iptables" / file).read_text().replace("COMMIT\n", services + "COMMIT\n", 1)
    problems = []
    # Which of the two back ends works depends on the host's kernel, not on the image.
    for tool in (f"{family}-nft-restore", f"{family}-legacy-restore", f"{family}-restore"):
        if not (problem := _feed(tool, [], rules)):
            return
        problems.append(problem)
    raise HarnessError(
        f"The pen cannot load its rules: {problems[0]}",
        "The kernel needs netfilter's nat table and its REDIRECT, REJECT and NFLOG targets.",
    )


def _feed(tool: str, arguments: list[str], text: str) -> str | None:
    """Run a tool on this input, and return its complaint if it fails."""
    path = find_tool(tool)
    if not path:
        return f"{tool} is not installed"
    done = subprocess.run([path, *arguments], input=text, text=True, capture_output=True, check=False)
    return (" ".join(done.stderr.split()) or f"{tool} failed") if done.returncode else None
