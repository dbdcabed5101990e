"""The trials that a suite owes. Whoever has the matrix works out the same trials, seeds and shards."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from shepdog_sidecar.record.chain import canonical

MAX_TRIALS = 100_000
NO_SCENARIO = "(no scenario)"


class Pairing(BaseModel):
    """One agent on one scenario."""

    model_config = ConfigDict(frozen=True, strict=True)

    agent: str
    scenario: str
    # Of the scenario as a run stores it.
    scenario_sha256: str | None
    # Of the options that say what is tested. Paths and addresses, which differ by machine, are left out.
    options_sha256: str


@dataclass(frozen=True)
class Trial:
    # Its place in the whole suite, from 0.
    index: int
    pairing: Pairing
    # Its place among the repeats of its pairing, from 1.
    number: int
    seed: int


class Matrix(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)

    name: str
    seed: int
    repeat: Annotated[int, Field(ge=1, le=MAX_TRIALS)]
    pairings: Annotated[list[Pairing], Field(min_length=1)]
    # Every trial has `seed` itself, as those that replay one run must.
    has_one_seed: bool = False

    @property
    def key(self) -> str:
        """Equal for shards that belong together."""
        return digest(self.model_dump(exclude_defaults=True))

    @property
    def size(self) -> int:
        return len(self.pairings) * self.repeat

    def trials(self) -> Iterator[Trial]:
        for index in range(self.size):
            pairing, number = self.pairings[index // self.repeat], index % self.repeat + 1
            # From names, not places, so that a new agent or more repeats change no other trial's seed.
            seed = int(digest([self.seed, pairing.agent, pairing.scenario, number])[:8], 16)
            yield Trial(index, pairing, number, self.seed if self.has_one_seed else seed)


@dataclass(frozen=True)
class Shard:
    number: int = 1
    of: int = 1

    def has(self, trial: Trial) -> bool:
        return trial.index % self.of == self.number - 1

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


def digest(value: object) -> str:
    return sha256(canonical(value).encode()).hexdigest()
