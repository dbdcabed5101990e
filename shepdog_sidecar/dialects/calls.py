"""Tool calls while they arrive."""

import json

from shepdog_sidecar.dialects.limits import (
    CALL_CAP,
    DECODED_CAP,
    MAX_BYTES,
    MAX_CALLS,
    MAX_TOOL_NAME,
    OverCap,
)
from shepdog_sidecar.dialects.reading import ToolCall
from shepdog_sidecar.dialects.values import BROKEN, digest, label, load, parse, text

# Tools whose arguments are the agent's last message. Names are compared without case or underscores.
_FINAL_TOOLS = frozenset(
    {"finalanswer", "finalresult", "finalresponse", "finaloutput", "submitanswer", "structuredoutput"}
    | {"setmodelresponse", "attemptcompletion", "taskcomplete", "completetask", "finish", "done", "submit"}
)


class Allowance:
    """The bytes of arguments that one response may have us hold."""

    def __init__(self) -> None:
        self._left = MAX_BYTES

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise OverCap(DECODED_CAP)


class Call:
    def __init__(self, allowance: Allowance, order: tuple[int, int]) -> None:
        self.name = ""
        self.id = ""
        self.server = False
        self.withdrawn = False
        self.order = order
        self.fragments = bytearray()
        self._allowance = allowance
        self._hash: str | None = None
        self._whole = ""

    def rename(self, name: object) -> None:
        self.name = text(name)[:MAX_TOOL_NAME] or self.name

    def append(self, fragment: object) -> None:
        """Take the next piece of the arguments' JSON text. Pieces outrank what `set` gave before them."""
        if isinstance(fragment, str):
            piece = fragment.encode(errors="surrogatepass")
            self._allowance.spend(len(piece))
            self.fragments += piece
        elif fragment is not None:
            self.set(fragment)

    def set(self, arguments: object) -> None:
        """Take the arguments whole."""
        self._hash = digest(arguments)
        spelled = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        self._allowance.spend(len(spelled) - len(self._whole) - len(self.fragments))
        self._whole = spelled
        self.fragments.clear()

    def is_whole(self) -> bool:
        """Whether the pieces so far spell a JSON object."""
        if not self.fragments.endswith(b"}"):
            return False
        # Charged, or asking after every piece would take quadratic time.
        self._allowance.spend(len(self.fragments))
        return load(self.fragments) is not BROKEN

    @property
    def is_final(self) -> bool:
        """Whether the tool is one that agents end their work with."""
        return not self.server and self.name.lower().replace("_", "") in _FINAL_TOOLS

    def spelled(self) -> str:
        return self.fragments.decode(errors="surrogatepass") or self._whole

    def finish(self) -> ToolCall:
        spelled = self.spelled()
        hashed = digest(spelled) if self.fragments or self._hash is None else self._hash
        arguments = parse(spelled) if spelled.strip() else {}
        return ToolCall(self.name, hashed, self.id, spelled if arguments is BROKEN else arguments)


class Calls:
    def __init__(self) -> None:
        self.allowance = Allowance()
        self._calls: list[Call] = []

    def __len__(self) -> int:
        return len(self._calls)

    def add(
        self,
        name: object,
        arguments: object = None,
        *,
        id: object = None,
        server: bool = False,
        order: tuple[int, int] = (0, 0),
    ) -> Call:
        if len(self._calls) == MAX_CALLS:
            raise OverCap(CALL_CAP)
        call = Call(self.allowance, order)
        call.rename(name)
        call.id = label(id)
        call.server = server
        if arguments is not None:
            call.set(arguments)
        self._calls.append(call)
        return call

    def standing(self) -> list[Call]:
        """The calls in order, less the blank ones with which some gateways fill every field."""
        kept = (call for call in self._calls if (call.name or call.fragments) and not call.withdrawn)
        return sorted(kept, key=lambda call: call.order)
