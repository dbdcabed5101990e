"""`serve`: the recorder and the policy as a long-lived forward proxy."""

import asyncio
import gc
import logging
import os
import re
import socket
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import uvloop

from shepdog_sidecar.errors import HarnessError, UsageError
from shepdog_sidecar.pen.handover import BACKLOG
from shepdog_sidecar.policy.egress import Policy, Target
from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.policy.names import is_loopback
from shepdog_sidecar.policy.secrets import Secret
from shepdog_sidecar.policy.upstream import UpstreamProxy, host_variable
from shepdog_sidecar.proxy.authority import Authority, UpstreamTrust
from shepdog_sidecar.proxy.forward import ForwardDoor
from shepdog_sidecar.proxy.gateway import Gateway
from shepdog_sidecar.proxy.recorder import Recorder
from shepdog_sidecar.record.chain import FORMAT
from shepdog_sidecar.record.resume import resume
from shepdog_sidecar.record.writer import ChainWriter, Signer
from shepdog_sidecar.roles.meeting import STOP_SIGNALS
from shepdog_sidecar.settings import PolicySettings
from shepdog_sidecar.text import printable
from shepdog_sidecar.version import VERSION

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 5.0
_WATCH_SECONDS = 1.0


@dataclass(frozen=True)
class Service:
    record: Path
    host: str
    port: int
    policy: PolicySettings
    secrets: list[Secret]
    tokens: Mapping[str, str] | None
    upstream_ca: str
    proxy: UpstreamProxy | None
    ca_folder: Path
    sign: Signer | None
    head_every: float


def serve(service: Service) -> None:
    # A full collection that walks all the imported modules would stall every stream.
    gc.freeze()
    uvloop.run(_serve(service))


async def _serve(service: Service) -> None:
    policy, proxy = Policy(service.policy), service.proxy
    if proxy and proxy.port == service.port and (is_loopback(proxy.host) or proxy.host == service.host):
        raise UsageError(f"The upstream proxy {proxy.url} is this very one", "Give the company's proxy.")
    authority = _authority(service.ca_folder)
    stopped = asyncio.Event()
    for number in STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    with _listen(service.host, service.port) as listener:
        chain = resume(service.record, "shepdog-sidecar", service.sign)
        hidden = [*(each.value.decode() for each in service.secrets), *(service.tokens or {}).values()]
        masker = Masker([*hidden, *(proxy.login.spellings if proxy else ())])
        recorder = Recorder(chain, masker)
        gateway = Gateway(policy, recorder, authority, UpstreamTrust(service.upstream_ca), service.secrets)
        gateway.dialer.own_port = port = listener.getsockname()[1]
        gateway.dialer.proxy = proxy
        # There is no verdict for these to stand beside. The cache has each said once.
        gateway.on_notice = lru_cache(maxsize=256)(lambda text: log.warning("%s", printable(text)))
        # In a caller's shell, the variable names this proxy.
        gateway.dialer.host_has_proxy = not re.fullmatch(rf"|.*:{port}/?", host_variable("https_proxy"))
        start = {"format": FORMAT, "version": VERSION, "runtime": "serve", "policy": asdict(service.policy)}
        recorder.note("start", start | ({"upstream_proxy": proxy.url} if proxy else {}))
        if chain.is_behind:
            raise HarnessError(f"Cannot write {service.record}", "Make room on its disk.")
        gateway.accept_on(listener, ForwardDoor(gateway, service.tokens).serve)
        log.info("listening on %s, recording to %s", Target(service.host, port).authority, service.record)
        log.info("for HTTPS, callers must trust %s", service.ca_folder / "ca.pem")
        gateway.spawn(_announce_heads(chain, service.head_every))
        gateway.spawn(_stop_once_deleted(chain, stopped))
        await stopped.wait()
        await gateway.close(_DRAIN_SECONDS)
    chain.seal({})
    _announce(chain)
    if chain.is_deleted:
        raise HarnessError(f"{service.record} was deleted", "Stop the proxy before rotating its record.")
    if chain.is_behind:
        raise HarnessError(f"{service.record} lacks its last lines and its seal", "Make room on its disk.")


async def _stop_once_deleted(chain: ChainWriter, stopped: asyncio.Event) -> None:
    while not chain.is_deleted:
        await asyncio.sleep(_WATCH_SECONDS)
    stopped.set()


async def _announce_heads(chain: ChainWriter, every: float) -> None:
    announced = None
    while True:
        if (chain.head, chain.is_behind) != announced:
            announced = chain.head, chain.is_behind
            _announce(chain)
        await asyncio.sleep(every)


def _announce(chain: ChainWriter) -> None:
    log.info("head %s seq %d%s", chain.head, chain.seq, " behind" if chain.is_behind else "")


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}:{port}: {error.strerror}", "Give another --listen."
        ) from error
    listener.setblocking(False)
    return listener


def _authority(folder: Path) -> Authority:
    """The CA outlasts a restart, so that callers need to trust it only once."""
    key = folder / "ca-key.pem"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not key.exists():
            draft = key.with_suffix(f".{os.getpid()}")
            draft.touch(0o600)
            draft.write_bytes(Authority().save())
            # Of two proxies that start together, the first one's key stands.
            try:
                os.link(draft, key)
            except FileExistsError:
                pass
            finally:
                draft.unlink()
        authority = Authority(key.read_bytes())
        # Callers may be reading it, and the folder may be mounted read-only.
        certificate = folder / "ca.pem"
        if not certificate.exists() or certificate.read_text() != authority.certificate_pem:
            certificate.write_text(authority.certificate_pem)
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(f"Cannot keep the CA in {folder}: {error}", "Give another --ca-dir.") from error
    return authority
