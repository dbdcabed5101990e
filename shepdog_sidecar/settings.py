"""What the host tells the pen, the sidecar and the evaluator, and where each of them finds it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

# Values reach the sidecar in its environment, so that no generated file holds them.
SECRET_PREFIX = "SHEPDOG_SECRET_"
MASK_PREFIX = "SHEPDOG_MASK_"
SIGNING_KEY = "SHEPDOG_SIGNING_KEY"
# USER:PASSWORD for the upstream proxy. The user sets it under the same name.
PROXY_AUTH = "SHEPDOG_PROXY_AUTH"
# Set in a generated project whose working folder is a volume, which outlasts a start.
KEEPS_WORK = "SHEPDOG_KEEPS_WORK"
RUN_ID = "SHEPDOG_RUN_ID"
IMAGE_ID = "SHEPDOG_IMAGE_ID"
NSS_MODULE = "SHEPDOG_NSS_MODULE"
WAY_TO_HOST = "SHEPDOG_WAY_TO_HOST"
# Within a project.
HOST_SOCKET = "config/host.sock"

Runtime = Literal["docker", "local", "kubernetes"]
# Not imported from `spec`, which stays on the host. mypy checks that these cover its choices.
Reader = Literal["auto", "encoder", "small"]


@dataclass(frozen=True)
class PolicySettings:
    egress: str = "open"
    allow: list[str] = field(default_factory=list)
    deny: list[str] = field(default_factory=list)
    passthrough: list[str] = field(default_factory=list)
    # Each is NAME=HOST.
    secrets: list[str] = field(default_factory=list)
    # Each is NAME:ADDRESS.
    add_hosts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Settings:
    runtime: Runtime
    image: str | None
    caller: str
    timeout: float
    seed: int | None
    on: list[str]
    require_completion: bool
    max_requests: int | None
    max_tokens: int | None
    cassette: Literal["record", "replay"] | None
    # The records folder as the user spells it, for messages.
    records_label: str
    policy: PolicySettings
    # From here on each has a default, since a project that an earlier release generated lacks it.
    # auto, stdout, model or json:PATH.
    answer_from: str = "auto"
    reader: Reader = "auto"
    cassette_ignore: list[str] = field(default_factory=list)
    cassette_services: bool = False
    then_live: bool = False
    task: str = ""
    stdin: bool = False
    ask: str = ""
    ask_body: str | None = None
    ask_header: list[str] = field(default_factory=list)
    check: str = ""
    protect: list[str] = field(default_factory=list)
    # Each name of a companion, with the number of its pen.
    companions: dict[str, int] = field(default_factory=dict)
    # A URL with no login in it.
    upstream_proxy: str = ""
    no_proxy: list[str] = field(default_factory=list)
    # The host has HTTPS_PROXY set, which may be why a dial fails.
    host_has_proxy: bool = False

    def dumps(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"

    @classmethod
    def read(cls, path: Path) -> "Settings":
        fields = json.loads(path.read_bytes())
        return cls(**{**fields, "policy": PolicySettings(**fields["policy"])})


@dataclass(frozen=True)
class Needs:
    """What the fork server is to load ahead of a local run."""

    scenario: bool
    many_runs: bool
    reader: Reader


class Places:
    """A project's folders: on the host, and under `/shepdog` in the containers."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.config = root / "config"
        self.settings = self.config / "settings.json"
        self.scenario = self.config / "scenario.yaml"
        self.command = self.config / "command.txt"
        self.upstream_ca = self.config / "upstream-ca.pem"
        self.cassette = root / "cassette.jsonl"
        self.records = root / "records"
        self.control = root / "control"
        self.pen_socket = self.control / "pen.sock"
        self.evaluator_socket = self.control / "evaluator.sock"
        self.check_socket = root / "check" / "check.sock"
        self.repository = root / "repository"
        self.trust = root / "trust"
        self.ca = self.trust / "ca.pem"
        self.bundle = self.trust / "bundle.pem"
        self.java_store = self.trust / "cacerts"
        self.nss_store = self.trust / "libnssckbi.so"
