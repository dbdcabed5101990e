"""A run as its user describes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shepdog_sidecar.record.runs import DEFAULT_RECORDS
from shepdog_sidecar.settings import Reader

DEFAULT_TIMEOUT = 600.0


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """Each field is the option of `shepdog-sidecar run` with that name."""

    image: str | None = None
    local: bool = False
    command: Sequence[str] = ()
    scenario: str | Path | None = None
    on: Sequence[str] = ()
    seed: int | None = None
    require_completion: bool = False
    answer_from: str = "auto"
    reader: Reader = "auto"
    cassette: Path | None = None
    records: Path = DEFAULT_RECORDS
    caller: str | None = None
    signing_key: Path | None = None

    env: Sequence[str] = ()
    env_file: Sequence[Path] = ()
    volume: Sequence[str] = ()
    entrypoint: str | None = None
    user: str | None = None
    workdir: str | None = None
    read_only: bool = False

    timeout: float = DEFAULT_TIMEOUT
    memory: str | None = None
    max_requests: int | None = None
    max_tokens: int | None = None

    network: str | None = None
    egress: str = "open"
    allow: Sequence[str] = ()
    deny: Sequence[str] = ()
    passthrough: Sequence[str] = ()
    secret: Sequence[str] = ()
    add_host: Sequence[str] = ()
    upstream_ca: Path | None = None
