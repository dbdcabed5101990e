"""The one way into the chain for traffic, so that no line is written unmasked."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

from shepdog_sidecar.policy.egress import Refusal, Target
from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.record.writer import ChainWriter, SideFiles

if TYPE_CHECKING:
    from shepdog_sidecar.dialects import Reading
    from shepdog_sidecar.intercept.tool_log import ToolLog

MAX_KEPT_CHARACTERS = 2048
RECORD_FAILED = "the record cannot be written, so nothing may leave"


class Recorder:
    def __init__(self, chain: ChainWriter, masker: Masker, files: SideFiles | None = None) -> None:
        self.masker = masker
        # Of every model call so far.
        self.tokens = 0
        # Given each of them, with the words that never reach the chain.
        self.on_model_call: Callable[[Reading], None] | None = None
        self.tool_log: ToolLog | None = None
        # Once set, nothing more leaves, though the record may have room again.
        self.is_halted = False
        self._chain = chain
        self._files = files
        self._cached = lru_cache(maxsize=1024)(masker.text)

    @property
    def reads_results(self) -> bool:
        return self.tool_log is not None

    def can_write(self) -> bool:
        return self._chain.can_write() and not self.is_halted

    def traffic(self, kind: str, target: Target, caller: str | None, fields: Line) -> int:
        """Write a line about a destination, and give its `seq`. `fields` is already masked."""
        line = {"host": self._kept(target.host), "port": target.port, **fields}
        if target.method is not None and target.path is not None:
            line["method"], line["path"] = self._kept(target.method), self._kept(target.path)
            # A run's rules must see all of it. A shared proxy has none, and a record that lives long.
            if len(target.path) > MAX_KEPT_CHARACTERS and self._files:
                line["whole_path"] = self.masker.text(target.path)
        return self._chain.append(kind, line, caller and self._kept(caller))

    def model_call(self, target: Target, caller: str | None, reading: "Reading", fields: Line) -> None:
        self.tokens += reading.tokens
        if self.on_model_call:
            self.on_model_call(reading)
        if self.tool_log:
            told, details = self.tool_log.note(reading, self._chain.seq + 1)
            fields = fields | self.masked(told)
            if details and (bound := self.store_exchange(details)):
                fields["tool_details"] = bound["exchange"]
        self.traffic(reading.kind, target, caller, fields | self.masked(reading.fields()))
        if reading.gap:
            self.traffic("gap", target, caller, {"reason": reading.gap})

    def masked_names(self, fields: Line) -> Line:
        """Most exchanges have no name that the agent chose, and are spared the search."""
        return self.masked(fields) if len(fields) > 2 else fields

    def denied(self, target: Target, protocol: str, refusal: Refusal, caller: str | None) -> None:
        fields = {"protocol": protocol, "reason": refusal.reason, "rule": self._kept(refusal.rule)}
        self.traffic("denied", target, caller, {**fields, "remedy": self._kept(refusal.remedy)})

    def note(self, kind: str, fields: Line, caller: str | None = None) -> None:
        self._chain.append(kind, self.masked(fields), caller and self._kept(caller))

    def store_exchange(self, entry: Line) -> Line:
        """A token that a service hands out is masked from here on, in paths and in the agent's output too."""
        if not self._files:
            return {}
        known = self.masker.learned
        entry = self.masked(entry, learns=True)
        if self.masker.learned > known:
            self._cached.cache_clear()
            entry = self.masked(entry)
        return self._files.add_exchange(entry)

    def masked(self, fields: Line, learns: bool = False) -> Line:
        """Our own names and hashes are left alone: a password may well be `secret`, `ollama` or `123456`."""
        return {
            name: value if name.endswith(("sha256", "dialect", "effect")) else self._masked(value, learns)
            for name, value in fields.items()
        }

    def _masked(self, value: object, learns: bool) -> object:
        if isinstance(value, dict):
            return self.masked(value, learns)
        if isinstance(value, list | tuple):
            return [self._masked(item, learns) for item in value]
        return self.masker.text(value, learns) if isinstance(value, str) else value

    def _kept(self, text: str) -> str:
        if len(text) <= MAX_KEPT_CHARACTERS:
            return self._cached(text)
        return self.masker.text(text)[:MAX_KEPT_CHARACTERS] + "…"
