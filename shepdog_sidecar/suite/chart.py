"""What an exploration's ledger says beyond a suite's: what each of its scenarios stands for."""

from pydantic import BaseModel, ConfigDict


class Plot(BaseModel):
    """One fault on one call. `name` is its scenario's."""

    model_config = ConfigDict(frozen=True, strict=True)

    name: str
    call: str
    fault: str
    # The same for each occurrence of an operation, and from one exploration to the next.
    operation: str
    writes: bool
    # The place of its call in the good run.
    order: int
    # How many faults come before it in its trial.
    depth: int


class Chart(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)

    good_run: str
    good_head: str
    live: bool
    round: int
    shard: str
    # Where findings are saved.
    out: str
    # What repeats a finding, but for its --scenario: our options, and the agent's command.
    options: list[str]
    command: list[str]
    # Of the good run: its routes, its count of writes, and the words of its answer that tell what happened.
    routes: list[str]
    writes: int
    facts: list[str]
    # Those that the budget left out are here too.
    plots: list[Plot]
    notes: list[str]
