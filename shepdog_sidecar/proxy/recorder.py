"""The one way into the chain for traffic, so that no line is written unmasked."""

from functools import lru_cache

from shepdog_sidecar.policy.egress import Refusal, Target
from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.record.writer import ChainWriter, SideFiles

MAX_KEPT_CHARACTERS = 2048


class Recorder:
    def __init__(self, chain: ChainWriter, masker: Masker, files: SideFiles | None = None) -> None:
        self.masker = masker
        self._chain = chain
        self._files = files
        self._cached = lru_cache(maxsize=1024)(masker.text)

    def traffic(self, kind: str, target: Target, caller: str | None, fields: Line) -> None:
        """Write a line about a destination. `fields` must hold nothing that the agent chose."""
        line = {"host": self._kept(target.host), "port": target.port, **fields}
        if target.method is not None and target.path is not None:
            line["method"], line["path"] = self._kept(target.method), self._kept(target.path)
        self._chain.append(kind, line, caller and self._kept(caller))

    def denied(self, target: Target, protocol: str, refusal: Refusal, caller: str | None) -> None:
        fields = {"protocol": protocol, "reason": refusal.reason, "rule": self._kept(refusal.rule)}
        self.traffic("denied", target, caller, {**fields, "remedy": self._kept(refusal.remedy)})

    def note(self, kind: str, fields: Line, caller: str | None = None) -> None:
        self._chain.append(kind, self.masked(fields), caller and self._kept(caller))

    def store_exchange(self, entry: Line) -> Line:
        return self._files.add_exchange(self.masked(entry)) if self._files else {}

    def masked(self, fields: Line) -> Line:
        """Our own names and hashes are left alone: a password may well be `secret`, `ollama` or `123456`."""
        return {
            name: value if name.endswith(("sha256", "dialect")) else self._masked(value)
            for name, value in fields.items()
        }

    def _masked(self, value: object) -> object:
        if isinstance(value, dict):
            return self.masked(value)
        if isinstance(value, list | tuple):
            return [self._masked(item) for item in value]
        return self.masker.text(value) if isinstance(value, str) else value

    def _kept(self, text: str) -> str:
        if len(text) <= MAX_KEPT_CHARACTERS:
            return self._cached(text)
        return self.masker.text(text)[:MAX_KEPT_CHARACTERS] + "…"
