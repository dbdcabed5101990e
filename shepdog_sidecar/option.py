"""The kinds of option. Each checks a value in the same way, be it from a flag, a suite file or Python."""

import contextlib
import math
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from shepdog_sidecar.errors import UsageError

StrPath = str | os.PathLike[str]
Given = TypeVar("Given")
Held = TypeVar("Held")

# Room for a seed made of a whole hash.
_MAX_DIGITS = 100
# Linux's limits: on an argument or a variable of a program, on a path, and on one name in a path.
_MAX_WORD_BYTES, _MAX_PATH_BYTES, _MAX_NAME_BYTES = 131_071, 4095, 255


@dataclass(eq=False, repr=False)
class Option(Generic[Given, Held]):
    """A field of a dataclass. To a type checker, its constructor takes a `Given` and it holds a `Held`."""

    help: str
    metavar: str = ""
    _: KW_ONLY
    default: Any = None
    # Its heading in `--help`. With none, it is among the few that come first.
    group: str | None = None
    short: str | None = None
    for_containers: bool = False
    # It means nothing without one of these options.
    needs: tuple[str, ...] = ()
    # Shards that differ in it test different things, and are not joined.
    defines_the_test: bool = False
    # Applies a change, such as another starting folder, to the path on this machine that a value holds.
    host_path: Callable[[Any, Callable[[str], str]], Any] | None = None
    name: str = ""

    is_list: ClassVar[bool] = False

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    def check(self, value: object, label: str) -> Held:
        """The value as it is held. None stands for the default; `label` names the option in a refusal."""
        held: Held = self.default if value is None else self._checked(value, label)
        return held

    def parse(self, typed: Any) -> Held:
        """The same, for what was typed on a command line."""
        return self.check(typed, self.flag)

    def relocated(self, value: Any, change: Callable[[str], str]) -> Any:
        """The value, or one item of a list, with `change` applied to its path if it has one."""
        return self.host_path(value, change) if self.host_path else value

    def _checked(self, value: object, label: str) -> Held:
        raise NotImplementedError

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type) -> Held:
        held: Held = self.default if instance is None else vars(instance)[self.name]
        return held

    def __set__(self, instance: object, value: Given) -> None:
        vars(instance)[self.name] = self.check(value, self.flag)


@dataclass(kw_only=True, eq=False, repr=False)
class Switch(Option[bool, bool]):
    default: bool = False

    def _checked(self, value: object, label: str) -> bool:
        if value not in (True, False):
            raise _refusal(label, value, "true or false")
        return bool(value)


@dataclass(kw_only=True, eq=False, repr=False)
class Number(Option[Held, Held]):
    wanted: str
    accepts: Callable[[Any], bool]
    kind: type = float

    def parse(self, typed: Any) -> Held:
        with contextlib.suppress(ValueError):
            typed = self.kind(typed)
        return super().parse(typed)

    def _checked(self, value: object, label: str) -> Held:
        if isinstance(value, numbers.Integral if self.kind is int else numbers.Real):
            with contextlib.suppress(OverflowError):
                number: Held = self.kind(value)
                if self.accepts(number) and not isinstance(value, bool):
                    return number
        raise _refusal(label, value, self.wanted)


def whole(help: str, *, least: int = 0, **traits: Any) -> Number[Any]:
    wanted = f"a whole number from {least}, of at most {_MAX_DIGITS} digits"
    return Number(
        help, "N", wanted=wanted, accepts=lambda n: least <= n < 10**_MAX_DIGITS, kind=int, **traits
    )


def seconds(help: str, **traits: Any) -> Number[float]:
    wanted = "a number of seconds, above 0"
    return Number(help, "SECONDS", wanted=wanted, accepts=lambda n: 0 < n < math.inf, **traits)


@dataclass(kw_only=True, eq=False, repr=False)
class Choice(Option[Held, Held]):
    choices: Sequence[str]

    def __post_init__(self) -> None:
        self.metavar, self.default = "|".join(self.choices), self.choices[0]

    def _checked(self, value: object, label: str) -> Any:
        if isinstance(value, str) and value.lower() in self.choices:
            return value.lower()
        raise _refusal(label, value, f"{', '.join(self.choices[:-1])} or {self.choices[-1]}")


@dataclass(kw_only=True, eq=False, repr=False)
class Shaped(Option[Held, Held]):
    """Text that fits a pattern."""

    pattern: str
    wanted: str

    def _checked(self, value: object, label: str) -> Any:
        if not re.fullmatch(self.pattern, text := _text(value, label)):
            raise _refusal(label, text, self.wanted)
        return text


class Text(Option[str | None, str | None]):
    def _checked(self, value: object, label: str) -> str:
        return _text(value, label)


class PathText(Option[StrPath | None, str | None]):
    """A path that is kept as it was spelt, since it may be a name, or a path in a container."""

    def _checked(self, value: object, label: str) -> str:
        return _path_text(value, label)


class _OnHost(Option[Given, Held]):
    def relocated(self, value: Any, change: Callable[[str], str]) -> Path:
        return Path(change(str(value)))

    def _checked(self, value: object, label: str) -> Any:
        return Path(_path_text(value, label))


class File(_OnHost[StrPath | None, Path | None]):
    pass


class Folder(_OnHost[StrPath, Path]):
    pass


@dataclass(kw_only=True, eq=False, repr=False)
class _Repeated(Option[Given, Sequence[Held]]):
    default: Any = ()
    is_list: ClassVar[bool] = True

    def _checked(self, value: object, label: str) -> Sequence[Held]:
        if isinstance(value, str | bytes) or not isinstance(value, Iterable):
            raise UsageError(f"{label} takes a list", f"Write {self.name}=[...]")
        return [self._item(each, label) for each in value] or ()

    def _item(self, value: object, label: str) -> Any:
        return _text(value, label)


class Texts(_Repeated[Sequence[str], str]):
    pass


class Files(_Repeated[Sequence[StrPath], Path]):
    def relocated(self, value: Any, change: Callable[[str], str]) -> Path:
        return Path(change(str(value)))

    def _item(self, value: object, label: str) -> Path:
        return Path(_path_text(value, label))


class Variables(_Repeated[Mapping[str, str] | Sequence[str] | None, str]):
    """Each is held as NAME=VALUE, or NAME alone."""

    def _checked(self, value: object, label: str) -> Sequence[str]:
        if isinstance(value, Mapping):
            value = [f"{name}={each}" for name, each in value.items()]
        return super()._checked(value, label)

    def _item(self, value: object, label: str) -> str:
        # Its size is checked with the variables from files, where the refusal can name it.
        return _text(value, label, longest=math.inf)


def _text(value: object, label: str, longest: float = _MAX_WORD_BYTES) -> str:
    """A refusal does not quote the text, which may hold a key."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif type(value) is int and abs(value) < 10**_MAX_DIGITS:
        value = str(value)
    if not isinstance(value, str):
        raise UsageError(f"{label} holds a value of type {type(value).__name__}", "It must be text.")
    if "\0" in value:
        raise UsageError(f"{label} holds a NUL byte", "Remove it.")
    try:
        size = len(os.fsencode(value))
    except UnicodeEncodeError as error:
        character = ascii(value[error.start])
        raise UsageError(
            f"{label} holds {character}, which this system cannot encode", "Remove it."
        ) from error
    if size > longest:
        raise UsageError(f"{label} holds {size:,} bytes", f"Shorten it to at most {longest:,}.")
    return value


def _path_text(value: object, label: str) -> str:
    text = _text(value, label, _MAX_PATH_BYTES)
    if max(map(len, os.fsencode(text).split(b"/"))) > _MAX_NAME_BYTES:
        raise UsageError(f"{label} holds a file name of over {_MAX_NAME_BYTES} bytes", "Check the path.")
    return text


def _refusal(label: str, value: object, wanted: str) -> UsageError:
    # Python refuses to print an integer of thousands of digits.
    is_huge = isinstance(value, int) and abs(value) >= 10**_MAX_DIGITS
    found = "a huge number" if is_huge else f"{value:g}" if isinstance(value, float) else f"{value!r:.40}"
    return UsageError(f"{label} is {found}", f"It must be {wanted}.")
