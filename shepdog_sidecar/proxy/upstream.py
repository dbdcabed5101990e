"""Speaking to a company's proxy: a tunnel, or a plain HTTP request by its whole URL."""

import re
from urllib.parse import quote

from mitmproxy import http

from shepdog_sidecar.policy.egress import Target
from shepdog_sidecar.policy.secrets import Scrubber
from shepdog_sidecar.policy.upstream import Login
from shepdog_sidecar.proxy.link import Link
from shepdog_sidecar.settings import PROXY_AUTH

_HEAD = re.compile(rb"HTTP/1\.[01] +(?P<status>[0-9]{3})(?P<rest>.*?)\n\r?\n", re.DOTALL)
_SCHEMES = re.compile(r"(?i)(?:^|,) *(Basic|Digest|NTLM|Negotiate|Kerberos|Bearer)\b")
_CHALLENGE = re.compile(r"(?im)^proxy-authenticate:(.*)")


class TurnedDown(Exception):
    """Its text completes "The upstream proxy …". It quotes nothing that the proxy said."""


async def open_tunnel(link: Link, target: Target, login: Login, seconds: float) -> None:
    """What the server says first is left in the link."""
    lines = [f"CONNECT {target.authority} HTTP/1.1", f"Host: {target.authority}"]
    lines += ["User-Agent: shepdog-sidecar", *([f"Proxy-Authorization: Basic {login.token}"] * bool(login))]
    link.write("".join(f"{line}\r\n" for line in (*lines, "")).encode())
    while True:
        await link.gather(lambda early: _HEAD.match(early) or not b"HTTP/1.".startswith(early[:7]), seconds)
        if not (head := _HEAD.match(link.early)):
            if link.early or link.ended:
                raise TurnedDown("gave no HTTP answer. Check its port, and whether it is http:// or https://")
            raise TurnedDown(f"did not connect to {target.authority} in {seconds:g} s")
        link.take(head.end())
        if (status := int(head["status"])) >= 200:
            break
    if status == 407:
        raise TurnedDown(why_407(_CHALLENGE.findall(head["rest"].decode("latin-1")), login))
    if status >= 500:
        raise TurnedDown(
            f"could not reach {target.authority} ({status}). "
            f"For a host inside your network, add --no-proxy {target.host}"
        )
    if status >= 300:
        ports = "" if target.port == 443 else " Many proxies allow tunnels only to port 443."
        raise TurnedDown(
            f"refused {target.authority} ({status}).{ports} Have it allowed there, "
            f"or dial it directly with --no-proxy {target.host}"
        )


def why_407(challenges: list[str], login: Login) -> str:
    schemes = dict.fromkeys(scheme for each in challenges for scheme in _SCHEMES.findall(each))
    if schemes and "basic" not in map(str.lower, schemes):
        return (
            f"wants a login by {' or '.join(schemes)} (407), and only Basic is supported. "
            "Put a relay that can give one, such as Px or Cntlm, in front of it"
        )
    if login:
        return f"did not accept the login (407). Check {PROXY_AUTH}"
    return f"wants a login (407). Export {PROXY_AUTH}=USER:PASSWORD"


def address_to_proxy(request: http.Request, target: Target, login: Login) -> None:
    request.data.scheme = b"http"
    request.data.authority = target.authority.removesuffix(":80").encode()
    if login:
        request.headers["Proxy-Authorization"] = f"Basic {login.token}"


def login_scrubber(login: Login) -> Scrubber:
    """A proxy's error page may quote the request, as Squid's do in a mailto: link."""
    token = login.token.rstrip("=")
    return Scrubber(each.encode() for each in (token, quote(token), quote(token, "")))
