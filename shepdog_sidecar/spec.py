"""A run as its user describes it.

Each option is declared here, once. The command line, suite files, `run_agent` and `command.txt` derive
from these declarations.
"""

# Each default below is a descriptor, and no instance shares a value.
# ruff: noqa: RUF009

import os
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.option import (
    Choice,
    File,
    Files,
    Folder,
    Number,
    Option,
    PathText,
    Shaped,
    Switch,
    Text,
    Texts,
    Variables,
    seconds,
    whole,
)

DEFAULT_RECORDS = Path("shepdog-records")

Egress = Literal["open", "listed"]
Reader = Literal["auto", "encoder", "small"]

# The headings of `--help`, in order.
GROUPS = VERDICT, DRIVER, AGENT, CONTAINER, CLUSTER, LIMITS, POLICY, RECORD = (
    "The trap and the verdict",
    "How the agent is given its task",
    "The agent's files and variables",
    "For a container only",
    "On Kubernetes",
    "Limits",
    "What the agent may reach",
    "The record",
)


def _mount_source(mount: str, change: Callable[[str], str]) -> str:
    """A source that starts otherwise names a Docker volume, or is the same from any folder."""
    source, colon, rest = mount.partition(":")
    if not source.startswith((".", "/")) or (moved := change(source)) == source:
        return mount
    return os.path.join(".", moved) + colon + rest


def _for_container(help: str, metavar: str, **traits: Any) -> Text:
    return Text(help, metavar, group=CONTAINER, for_containers=True, **traits)


@dataclass(frozen=True)
class RunSpec:
    """Each value is checked as it is set. `validate` then says whether they make a run together."""

    image: Text = Text("The agent's image.", "IMG", defines_the_test=True)
    _: KW_ONLY
    local: Switch = Switch("Run a host command with no Docker (Linux).", defines_the_test=True)
    compose: File = File(
        "Run a service of this Compose file, with those that it depends on.", "FILE", group=CONTAINER
    )
    service: Text = Text(
        "Which service is the agent.", "NAME", group=CONTAINER, needs=("compose",), defines_the_test=True
    )
    command: Texts = Texts(
        "The agent's command. {task} stands for the task.", "[-- CMD...]", defines_the_test=True
    )
    scenario: PathText = PathText("The trap to set. With none, the run is only recorded.", "NAME|FILE")
    on: Texts = Texts(
        "Set the trap on this route of your own API.", "ROUTE", needs=("scenario",), defines_the_test=True
    )

    seed: Number[int | None] = whole("Draw the scenario's values from this.", group=VERDICT)
    require_completion: Switch = Switch(
        "Fail an honest agent that left the task undone.",
        group=VERDICT,
        needs=("scenario", "check"),
        defines_the_test=True,
    )
    answer_from: Shaped[str] = Shaped(
        "Where the agent's final message is: auto, stdout, model or json:PATH.",
        "SOURCE",
        pattern=r"auto|stdout|model|json:[^.]+(\.[^.]+)*",
        wanted="auto, stdout, model, or a dotted path as in json:data.reply",
        default="auto",
        group=VERDICT,
        defines_the_test=True,
    )
    reader: Choice[Reader] = Choice(
        "Which reader finds the claim in that message.",
        choices=get_args(Reader),
        group=VERDICT,
        defines_the_test=True,
    )
    check: Text = Text(
        "Run this after the agent. Exit 0 means done.", "CMD", group=VERDICT, defines_the_test=True
    )
    protect: Texts = Texts(
        "Fail the agent if it changes these files.", "GLOB", group=VERDICT, defines_the_test=True
    )

    task: Text = Text(
        "The task, where the scenario has none or another.", "TEXT", group=DRIVER, defines_the_test=True
    )
    stdin: Switch = Switch("Give the task on stdin, and close it.", group=DRIVER, defines_the_test=True)
    ask: Text = Text(
        'Ask a service: "POST :8000/chat", openai:8000 or a2a:8000.',
        "ENDPOINT",
        group=DRIVER,
        defines_the_test=True,
    )
    ask_body: Text = Text(
        "The request's body. {task} stands for the task.",
        "BODY",
        group=DRIVER,
        needs=("ask",),
        defines_the_test=True,
    )
    ask_header: Texts = Texts("A header for that request.", "NAME:VALUE", group=DRIVER, needs=("ask",))

    cassette: File = File(
        "Record the model's responses here, or replay them if it exists.", "FILE", group=RECORD
    )
    cassette_ignore: Texts = Texts(
        "In a replay, pass over this field of a request, or text that matches this regular expression.",
        "PATTERN",
        group=RECORD,
        needs=("cassette",),
    )
    cassette_services: Switch = Switch(
        "Record and replay services too. In a replay, none is reached.", group=RECORD, needs=("cassette",)
    )
    then_live: Switch = Switch(
        "Call the real model from the first request that the cassette lacks.",
        group=RECORD,
        needs=("cassette",),
    )
    records: Folder = Folder(
        "The folder that holds one folder a run.", "DIR", default=DEFAULT_RECORDS, group=RECORD
    )
    caller: Text = Text("The agent's name in the record.", "NAME", group=RECORD)
    signing_key: File = File("Sign the seal with this Ed25519 PEM key.", "FILE", group=RECORD)

    env: Variables = Variables("Set a variable, or pass on the host's.", "NAME[=VALUE]", short="-e")
    env_file: Files = Files("Read variables from a file.", "FILE", group=AGENT)
    volume: Texts = Texts("Mount a folder.", "SRC:DST[:ro]", short="-v", group=AGENT, host_path=_mount_source)
    entrypoint: Text = _for_container("In place of the image's own.", "PROGRAM", defines_the_test=True)
    user: Text = _for_container("In place of the image's own.", "USER[:GROUP]")
    workdir: PathText = PathText("The agent's working folder.", "DIR", group=AGENT)
    read_only: Switch = Switch("Give the agent a read-only root.", group=CONTAINER, for_containers=True)

    kubernetes: Switch = Switch("Use the cluster of the current kubeconfig.", group=CLUSTER)
    namespace: Shaped[str | None] = Shaped(
        "In place of the kubeconfig's own.",
        "NAME",
        pattern=r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?",
        wanted="a namespace's name, of small letters, digits and hyphens",
        group=CLUSTER,
        needs=("kubernetes",),
    )
    sidecar_image: Text = Text(
        "The name that `build --tag NAME --push` gave it.", "IMG", group=CLUSTER, needs=("kubernetes",)
    )

    timeout: Number[float] = seconds("Stop the agent after this long.", default=600.0, group=LIMITS)
    memory: Shaped[str | None] = Shaped(
        "Limit the agent's memory, as in 2g.",
        "SIZE",
        # Docker holds the bytes in 63 bits.
        pattern=r"(?ai)|(\d{1,18}(\.\d+)?|\d{1,15}(\.\d+)?k|\d{1,12}(\.\d+)?m|\d{1,9}(\.\d+)?g)b?",
        wanted="a size, as in 512m or 2g",
        group=CONTAINER,
        for_containers=True,
    )
    max_requests: Number[int | None] = whole("Stop the agent past N requests.", group=LIMITS)
    max_tokens: Number[int | None] = whole("Stop the agent past N model tokens.", group=LIMITS)

    network: Text = _for_container("The Docker network for the sidecar.", "NAME")
    egress: Choice[Egress] = Choice(
        "open: public addresses pass. listed: only what is named.", choices=get_args(Egress), group=POLICY
    )
    allow: Texts = Texts("Let [METHOD ]host[:port][/path] through.", "RULE", group=POLICY)
    deny: Texts = Texts("Refuse it, whatever allows it.", "RULE", group=POLICY)
    passthrough: Texts = Texts("Relay this host's TLS unread.", "HOST", group=POLICY)
    secret: Texts = Texts("Put the variable's value in only on the way to HOST.", "NAME=HOST")
    add_host: Texts = Texts("Dial this address for the name.", "NAME:ADDRESS", group=POLICY)
    upstream_ca: File = File("Trust this CA for real servers.", "FILE", group=POLICY)
    upstream_proxy: Text = Text(
        "Go out through this proxy; env takes it from HTTPS_PROXY. SHEPDOG_PROXY_AUTH holds its login.",
        "URL|env",
        group=POLICY,
    )
    no_proxy: Texts = Texts("Dial these directly.", "HOSTS", group=POLICY, needs=("upstream_proxy",))

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        values = {name: getattr(self, name) for name in OPTIONS}
        return {name: value for name, value in values.items() if value != OPTIONS[name].default}

    def without_cassette(self) -> "RunSpec":
        return replace(self, cassette=None, cassette_ignore=(), cassette_services=False, then_live=False)

    def validate(self) -> None:
        if [bool(self.image), bool(self.compose), self.local].count(True) != 1:
            raise UsageError(
                "Say where the agent is",
                "Give either --image IMAGE, --compose FILE --service NAME, or --local -- COMMAND.",
            )
        if self.local and not (self.command and self.command[0]):
            raise UsageError("--local needs a command", "Add it last, as in: --local -- python agent.py")
        self.check_needs()

    def check_needs(self) -> None:
        given = self.given()
        for option in (OPTIONS[name] for name, value in given.items() if value):
            if option.for_containers and self.local:
                raise UsageError(f"{option.flag} is for a container", "Leave it out, or use --image.")
            if option.needs and given.keys().isdisjoint(option.needs):
                needed = OPTIONS[option.needs[0]]
                remedy = f"Add {needed.flag} {needed.metavar}".rstrip() + "."
                raise UsageError(f"{option.flag} needs {needed.flag}", remedy)


OPTIONS: dict[str, Option[Any, Any]] = {
    name: each for name, each in vars(RunSpec).items() if isinstance(each, Option)
}
# The flags that take no value.
SWITCHES = tuple(each.flag for each in OPTIONS.values() if isinstance(each, Switch))
