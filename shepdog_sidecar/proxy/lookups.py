"""SRV and TXT records, which cannot be made up: for a name that the policy opens, we ask for the agent."""

import dns.exception
import dns.name
import dns.rcode
import dns.rdataset

from shepdog_sidecar.policy.egress import Policy, Target
from shepdog_sidecar.proxy.recorder import Recorder

KINDS = ("SRV", "TXT")
# Distinct questions that may leave in one run. Clients of real services ask a handful.
MAX_LOOKUPS = 1000
# gRPC asks for these before each channel and does without them, so they need no answer and no hint.
_OPTIONAL = ("_grpc_config.", "_grpclb._tcp.")
_SECONDS = 8.0

Answer = tuple[dns.rcode.Rcode, dns.rdataset.Rdataset | None]
FAILED: Answer = dns.rcode.SERVFAIL, None


class Lookups:
    def __init__(self, policy: Policy, recorder: Recorder) -> None:
        self._policy = policy
        self._recorder = recorder
        self._answers: dict[tuple[str, str], Answer] = {}
        self._sent = 0

    def admits(self, name: str, kind: str) -> bool:
        return kind in KINDS and not name.startswith(_OPTIONAL) and self._policy.may_look_up(name)

    def note_refusal(self, name: str, kind: str) -> None:
        is_wanted = kind in KINDS and not name.startswith(_OPTIONAL)
        if is_wanted and (refusal := self._policy.check_lookup(name)):
            self._recorder.denied(Target(name, 0), "dns", refusal, None)

    async def ask(self, name: str, kind: str) -> Answer:
        """Only the name and the kind leave, in a packet of our own, and only once they are on record."""
        if known := self._answers.get((name, kind)):
            return known
        if self._sent >= MAX_LOOKUPS or not self._recorder.can_write():
            return FAILED
        self._sent += 1
        self._recorder.note("dns", {"host": name, "type": kind, "address": None, "sent": True})
        if not self._recorder.can_write():
            return FAILED
        # Few runs need these, and every run's start would wait for them.
        from dns import asyncresolver, resolver

        try:
            found = await asyncresolver.resolve(
                dns.name.from_text(name), kind, raise_on_no_answer=False, lifetime=_SECONDS
            )
            answer: Answer = dns.rcode.NOERROR, found.rrset
        except resolver.NXDOMAIN:
            answer = dns.rcode.NXDOMAIN, None
        except (dns.exception.DNSException, OSError):
            return FAILED
        self._answers[name, kind] = answer
        return answer
