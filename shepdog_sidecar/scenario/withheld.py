"""Stored values that were masked. What rests on one is `Unseen`, so that no rule holds merely by its loss."""

from typing import Any

from shepdog_sidecar.policy.masking import MASK


class Unseen(Exception):
    """An expression asked for something that the record does not hold."""


class Withheld(str):
    """Text that was masked, whole or in part. It answers only what the rest of it settles."""

    @property
    def is_whole(self) -> bool:
        return str.__eq__(self, MASK)

    def __contains__(self, part: Any) -> bool:
        if any(part in piece for piece in self.split(MASK)):
            return True
        raise Unseen

    def __eq__(self, other: object) -> bool:
        first, *_, last = self.split(MASK)
        if self.is_whole or (isinstance(other, str) and other.startswith(first) and other.endswith(last)):
            raise Unseen
        return False

    def __ne__(self, other: object) -> bool:
        return not self.__eq__(other)

    def __len__(self) -> int:
        raise Unseen

    def __bool__(self) -> bool:
        return True

    __hash__ = str.__hash__


def withheld(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: withheld(item) for name, item in value.items()}
    if isinstance(value, list):
        return [withheld(item) for item in value]
    return Withheld(value) if isinstance(value, str) and MASK in value else value
