"""Making a pen of a Pod, whose containers share one network namespace: the sidecar takes the way out."""

import json
import select
import socket
import subprocess
from typing import Any

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen.addresses import PROXY_PORT
from shepdog_sidecar.pen.namespace import find_tool

# Once its module is loaded, the kernel puts one of these in every namespace, and will not move it.
_FALLBACKS = {"tunl0", "sit0", "ip6tnl0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6gre0"}
# One of those that the pen gives to names. It is tried only once `lo` is known to be all that there is.
_ANY_ADDRESS = "11.254.0.1"
_REDIRECT_SECONDS = 10
_REMEDY = "This cluster's network plug-in or runtime may not allow it; see docs/kubernetes.md."


def _ip(*arguments: str) -> Any:
    done = subprocess.run([find_tool("ip") or "ip", "-json", *arguments], capture_output=True, text=True)
    if done.returncode:
        said = " ".join(done.stderr.split())
        raise HarnessError(f"The sidecar cannot take the Pod's network (ip {arguments[0]}): {said}", _REMEDY)
    return json.loads(done.stdout or "[]")


def _interfaces() -> list[Any]:
    """Those that could carry a packet out."""
    return [
        each
        for each in _ip("address")
        if each["ifname"] != "lo" and (each["ifname"] not in _FALLBACKS or "UP" in each["flags"])
    ]


class Network:
    """This namespace's interfaces, with the settings that they lose when they are moved."""

    def __init__(self) -> None:
        interfaces = _interfaces()
        self._names = [each["ifname"] for each in interfaces]
        self._steps = [["link", "set", name, "up"] for name in ("lo", *self._names)]
        for each in interfaces:
            for address in each["addr_info"]:
                is_v6 = address["family"] == "inet6"
                # The kernel makes a link-local address again by itself.
                if not (is_v6 and address["scope"] == "link"):
                    spelt = f"{address['local']}/{address['prefixlen']}"
                    self._steps.append(["address", "add", spelt, "dev", each["ifname"], *["nodad"] * is_v6])
        for family in ("-4", "-6"):
            routes = [each for each in _ip(family, "route") if each.get("dev") in self._names]
            # Some plug-ins take away the route that the kernel gives an address.
            self._steps += [[family, "route", "flush", "dev", name] for name in self._names]
            self._steps += [_route(family, each) for each in sorted(routes, key=lambda r: "gateway" in r)]
        for each in _ip("neighbour", "show", "nud", "permanent"):
            if each["dev"] in self._names:
                known = [each["dst"], "lladdr", each["lladdr"], "dev", each["dev"]]
                self._steps.append(["neighbour", "replace", *known, "nud", "permanent"])

    def give_to(self, pid: int) -> None:
        for name in self._names:
            _ip("link", "set", name, "netns", str(pid))

    def restore(self) -> None:
        """In the namespace that was given them."""
        for step in self._steps:
            _ip(*step)


def _route(family: str, route: Any) -> list[str]:
    step = [family, "route", "replace", route["dst"], "dev", route["dev"]]
    for key, word in {"gateway": "via", "scope": "scope", "metric": "metric"}.items():
        step += [word, str(route[key])] if key in route else []
    for metrics in route.get("metrics", ()):
        step += ["mtu", str(metrics["mtu"])] if "mtu" in metrics else []
    return step + ["onlink"] * ("onlink" in route["flags"])


def prove(sockets: list[socket.socket]) -> None:
    """That this namespace has only `lo`, and that a connection from it comes to the pen's own socket."""
    if left := [each["ifname"] for each in _interfaces()]:
        raise HarnessError(f"The pen does not hold: the Pod still has {', '.join(left)}", _REMEDY)
    listener = next(each for each in sockets if each.getsockname() == ("127.0.0.1", PROXY_PORT))
    try:
        with socket.create_connection((_ANY_ADDRESS, 80), _REDIRECT_SECONDS):
            if not select.select([listener], [], [], _REDIRECT_SECONDS)[0]:
                raise TimeoutError("something else took it")
            listener.accept()[0].close()
    except OSError as error:
        raise HarnessError(f"The pen does not hold: a connection missed it ({error})", _REMEDY) from error
