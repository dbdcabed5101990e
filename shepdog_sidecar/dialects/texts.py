"""The text of one response while it arrives."""

from collections.abc import Hashable

from shepdog_sidecar.dialects.limits import MAX_TEXT, MAX_TEXT_BLOCKS


class Texts:
    """Blocks of text, in the order in which they began. Past the caps, the start is dropped."""

    def __init__(self) -> None:
        self._blocks: dict[Hashable, list[str]] = {}
        self._size = 0

    def __bool__(self) -> bool:
        return bool(self._blocks)

    def append(self, block: Hashable, piece: object) -> None:
        if not (piece and isinstance(piece, str)):
            return
        self._blocks.setdefault(block, []).append(piece)
        self._size += len(piece)
        # Trimming only at twice the cap keeps the time linear.
        if self._size > 2 * MAX_TEXT or len(self._blocks) > 2 * MAX_TEXT_BLOCKS:
            self._trim()

    def add(self, whole: object) -> None:
        self.append(object(), whole)

    def finish(self) -> tuple[str, ...]:
        self._trim()
        # A stream may send the two halves of a surrogate pair in two events.
        return tuple(
            whole.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            for (whole,) in self._blocks.values()
        )

    def _trim(self) -> None:
        kept: list[tuple[Hashable, list[str]]] = []
        room = MAX_TEXT
        for block, pieces in reversed(self._blocks.items()):
            if not room or len(kept) == MAX_TEXT_BLOCKS:
                break
            whole = "".join(pieces)[-room:]
            kept.append((block, [whole]))
            room -= len(whole)
        self._blocks, self._size = dict(reversed(kept)), MAX_TEXT - room
