"""A run's options, checked and read. Every usage error is found here, before anything starts."""

import os
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from shepdog_sidecar.afterwards import Afterwards
from shepdog_sidecar.cassette import tape
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.egress import Policy
from shepdog_sidecar.policy.masking import Masker, looks_secret
from shepdog_sidecar.policy.secrets import parse_secret, placeholder, read_secrets
from shepdog_sidecar.policy.upstream import Login, UpstreamProxy, host_variable
from shepdog_sidecar.runtime.arguments import argument_keys
from shepdog_sidecar.runtime.asking import check_asking, check_storable, header_keys, without_keys
from shepdog_sidecar.runtime.command_line import command_text
from shepdog_sidecar.runtime.environment import Variable, read_env_file, read_variables
from shepdog_sidecar.runtime.host_services import host_ports
from shepdog_sidecar.runtime.kubernetes import refusals
from shepdog_sidecar.runtime.mounts import Mount, parse_mount
from shepdog_sidecar.runtime.upstream_proxy import choose_proxy, without_login
from shepdog_sidecar.settings import (
    MASK_PREFIX,
    PROXY_AUTH,
    SECRET_PREFIX,
    SIGNING_KEY,
    Places,
    PolicySettings,
    Settings,
)
from shepdog_sidecar.spec import RunSpec
from shepdog_sidecar.text import read_text, shown

if TYPE_CHECKING:
    from shepdog_sidecar.runtime.docker.companions.stack import Stack
    from shepdog_sidecar.scenario.scenario import Scenario

_MAX_CA_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True)
class Plan:
    spec: RunSpec
    settings: Settings
    scenario: "Scenario | None"
    variables: dict[str, Variable]
    # By name. In a generated project they are read at each start, so here they may be empty.
    secrets: dict[str, str] = field(repr=False)
    signing_key: str | None = field(repr=False)
    # Keys that were typed among the agent's arguments. The sidecar must mask them too.
    argument_keys: list[str] = field(repr=False)
    masker: Masker
    # Without those, as the hashes in a suite's ledger have always been made.
    variables_masker: Masker
    upstream_ca: str
    cassette: str | None
    # Files that hold what the agent must not have.
    private_files: list[Path]
    mounts: list[Mount]
    # The loopback ports that lead to this machine's own services.
    host_ports: list[int]
    # As the user gave it. Under --compose, `spec` also has what the agent's service says.
    given: RunSpec
    stack: "Stack | None"
    proxy: UpstreamProxy | None

    @property
    def proxy_login(self) -> Login:
        return self.proxy.login if self.proxy else Login()

    @property
    def sidecar_secrets(self) -> dict[str, str]:
        """The variables that every runtime gives the sidecar, and no other role or file."""
        found = {SECRET_PREFIX + name: value for name, value in self.secrets.items()}
        found |= {f"{MASK_PREFIX}ARGUMENT_{number}": key for number, key in enumerate(self.argument_keys)}
        found |= {SIGNING_KEY: self.signing_key} if self.signing_key else {}
        return found | ({PROXY_AUTH: self.proxy.login.text} if self.proxy else {})

    @property
    def loopback_ports(self) -> list[str]:
        mocked = self.scenario.loopback_ports if self.scenario else ()
        return [str(port) for port in dict.fromkeys((*mocked, *self.host_ports))]

    @property
    def checks(self) -> Afterwards:
        own = self.scenario.afterwards if self.scenario else Afterwards()
        return own.with_options(self.settings.check, self.settings.protect)

    def write(self, places: Places) -> None:
        """Write the files that the sidecar reads."""
        for folder in (places.config, places.trust):
            folder.mkdir(parents=True, exist_ok=True)
        for path, text in {
            places.settings: self.settings.dumps(),
            places.command: command_text(self.given, self.variables, self.masker),
            places.scenario: self.scenario.source if self.scenario else None,
            places.upstream_ca: self.upstream_ca or None,
            places.cassette: self.cassette,
            **dict.fromkeys((places.ca, places.bundle, places.java_store, places.nss_store), ""),
        }.items():
            if text is None:
                path.unlink(missing_ok=True)
            else:
                path.write_text(text, "utf-8", "backslashreplace")


def make_plan(spec: RunSpec, *, starts_now: bool = True, stack: "Stack | None" = None) -> Plan:
    """`stack` is the Compose file, if an earlier plan has read it."""
    if spec.kubernetes:
        refusals.check_options(spec)
    spec.validate()
    try:
        if spec.compose and not stack:
            from shepdog_sidecar.runtime.docker.companions.stack import read_stack

            stack = read_stack(spec.compose, spec.service)
        return _read(spec, starts_now, stack)
    except OSError as error:
        raise UsageError(
            f"Cannot use {shown(str(error.filename))}: {error.strerror}", "Check the path."
        ) from error


def _read(asked: RunSpec, starts_now: bool, stack: "Stack | None") -> Plan:
    spec = stack.applied(asked) if stack else asked
    variables = (stack.variables(stack.agent) if stack else {}) | read_variables(spec.env, spec.env_file)
    given = {name: each.value for name, each in variables.items() if each.value}
    # A placeholder may be given the start that a client checks.
    shaped = {name: value for name, value in given.items() if value.endswith(placeholder(name))}
    known = {**os.environ, **{name: value for name, value in given.items() if name not in shaped}}
    chosen = choose_proxy(spec, known)
    login = chosen.proxy.login if chosen else Login()
    variables = without_login(variables, login, spec)
    cassette, seed = _read_cassette(spec)
    replays = bool(cassette)
    # A replay needs no key, so a secret with no value is left as its placeholder.
    options = [each for each in spec.secret if not replays or known.get(parse_secret(each)[0], "").strip()]
    secrets = {name: known.get(name, "") for name, _ in map(parse_secret, options)}
    if starts_now:
        read_secrets(options, secrets)
    inherited = os.environ if spec.local else {}
    masked = {name: value for name, value in inherited.items() if looks_secret(name, value)}
    masked |= {
        name: each.value or "" for name, each in variables.items() if each.is_secret and name not in shaped
    } | secrets
    _check_not_given(secrets, variables, spec)
    for name, _ in map(parse_secret, spec.secret):
        held = shaped.get(name) or placeholder(name, known.get(name, ""))
        variables[name] = Variable(held, is_secret=False, is_literal=True)

    policy = replace(policy_settings(spec), secrets=options)
    if spec.local:
        policy.add_hosts.insert(0, "host.docker.internal:127.0.0.1")
    rules = Policy(policy)
    settings = Settings(
        runtime="local" if spec.local else "kubernetes" if spec.kubernetes else "docker",
        image=spec.image,
        caller=spec.caller or spec.image or _name_of(spec),
        timeout=spec.timeout,
        seed=seed,
        on=[*spec.on],
        require_completion=spec.require_completion,
        max_requests=spec.max_requests,
        max_tokens=spec.max_tokens,
        cassette=None if cassette is None else "replay" if replays else "record",
        records_label=str(spec.records if starts_now else os.path.relpath(spec.records)),
        policy=policy,
        answer_from=spec.answer_from,
        reader=spec.reader,
        cassette_ignore=[*spec.cassette_ignore],
        cassette_services=spec.cassette_services,
        then_live=spec.then_live,
        task=spec.task or "",
        stdin=spec.stdin,
        ask=spec.ask or "",
        ask_body=spec.ask_body,
        ask_header=[*spec.ask_header],
        check=spec.check or "",
        protect=[*spec.protect],
        companions=stack.numbers if stack else {},
        upstream_proxy=chosen.proxy.url if chosen else "",
        no_proxy=chosen.no_proxy if chosen else [],
        host_has_proxy=starts_now and bool(host_variable("https_proxy")),
    )
    scenario = _read_scenario(spec, masked)
    # What the scenario itself spells out is made up.
    typed = [*argument_keys(spec.command), *header_keys(spec.ask_header, Masker(masked.values()))]
    keys = [key for key in typed if not (scenario and key in scenario.source)]
    settings = replace(settings, ask_header=[without_keys(each, keys) for each in spec.ask_header])
    check_asking(spec, scenario)
    if not starts_now:
        check_storable(spec, Masker([*masked.values(), *keys]))
    env_files = [*spec.env_file, *(stack.env_files if stack and (secrets or login) else ())]
    private_files = [path for path in env_files if _holds_any(read_env_file(path), secrets, login)]
    mounts = [parse_mount(text) for text in spec.volume]
    ports = host_ports(rules, scenario)
    if spec.kubernetes:
        refusals.check_way_to_host(ports, chosen.proxy if chosen else None, replays=replays)
    return Plan(
        spec,
        settings,
        scenario,
        variables,
        secrets,
        _read_signing_key(spec.signing_key),
        keys,
        Masker([*masked.values(), *keys, *login.spellings]),
        Masker(masked.values()),
        read_upstream_ca(spec.upstream_ca),
        cassette,
        [*private_files, *([spec.signing_key] if spec.signing_key else [])],
        stack.mounts(mounts) if stack else mounts,
        ports,
        asked,
        stack,
        chosen.proxy if chosen else None,
    )


def _holds_any(file: dict[str, str | None], secrets: dict[str, str], login: Login) -> bool:
    return any(
        name in secrets or name == PROXY_AUTH or login.is_in(value or "") for name, value in file.items()
    )


def policy_settings(spec: RunSpec) -> PolicySettings:
    lists = spec.allow, spec.deny, spec.passthrough, spec.secret, spec.add_host
    return PolicySettings(spec.egress, *map(list, lists))


def _check_not_given(secrets: dict[str, str], variables: dict[str, Variable], spec: RunSpec) -> None:
    for name, value in secrets.items():
        holders = [
            key for key, each in variables.items() if key not in secrets and value in (each.value or "")
        ]
        holders += ["its command"] if any(value in word for word in spec.command) else []
        holders += (
            ["its task"] if value in f"{spec.task} {spec.ask} {spec.ask_body} {spec.ask_header}" else []
        )
        if value and holders:
            raise UsageError(
                f"The agent would get the value of --secret {name} in {holders[0]}",
                f"Use its placeholder there: {placeholder(name)}",
            )


def _read_scenario(spec: RunSpec, masked: dict[str, str]) -> "Scenario | None":
    if spec.scenario is None:
        return None
    from shepdog_sidecar.scenario.load import load

    scenario = load(str(spec.scenario), spec.on)
    # It is stored as it is, since a masked scenario would be judged differently.
    if Masker().literal(scenario.source) != scenario.source:
        raise UsageError(
            f"The scenario {scenario.name} holds text shaped like a real key",
            "It is stored with the record, so use a made-up value of another shape.",
        )
    for name, value in masked.items():
        if Masker([value]).literal(scenario.source) != scenario.source:
            raise UsageError(
                f"The scenario {scenario.name} holds the value of {name}, which is masked as a secret",
                f"Unset {name} or give it another value, or change the scenario.",
            )
    return scenario


def _read_cassette(spec: RunSpec) -> tuple[str | None, int | None]:
    """The cassette's text (empty when it is to be recorded), and the run's seed."""
    check_ignored(spec.cassette_ignore)
    if spec.cassette is None:
        return None, spec.seed
    if not os.path.exists(spec.cassette):
        if not os.access(spec.cassette.parent, os.W_OK):
            raise UsageError(
                f"Cannot write the cassette {spec.cassette}", "Give a folder that you can write."
            )
        return "", spec.seed
    text = read_text(spec.cassette, tape.MAX_CASSETTE_BYTES)
    recorded = tape.parse(text, str(spec.cassette))
    seed = recorded.seed
    if spec.cassette_services and not recorded.has_services:
        raise UsageError(
            f"{spec.cassette} holds no service's answers", "Delete it to record it again, with them."
        )
    if spec.seed not in (None, seed):
        raise UsageError(f"{spec.cassette} was recorded with seed {seed}", "Leave out --seed.")
    return text, seed


def check_ignored(patterns: Sequence[str]) -> None:
    for pattern in patterns:
        try:
            if not re.fullmatch(r"[\w*.\[\]-]+", pattern):
                re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(
                f"--cassette-ignore {shown(pattern)} is not a pattern: {error}",
                "Give a field's path, as in metadata.user_id, or a regular expression.",
            ) from error


def _read_signing_key(path: Path | None) -> str | None:
    if path is None:
        return None
    from shepdog_sidecar.record.signing import read_key, signer

    signer(pem := read_key(path), str(path))
    return pem


def read_upstream_ca(path: Path | None) -> str:
    """The certificates in the file, and not a key that may sit beside them."""
    if path is None:
        return ""
    text = read_text(path, _MAX_CA_BYTES)
    pem = "".join(f"{each}\n" for each in re.findall(rf"{ssl.PEM_HEADER}[^-]*{ssl.PEM_FOOTER}", text))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError, TypeError) as error:
        raise UsageError(f"{path} holds no certificate", "Give the CA's certificate in PEM.") from error
    return pem


def _name_of(spec: RunSpec) -> str:
    """`python agent.py` is known by its script."""
    scripts = [word for word in spec.command[1:3] if re.fullmatch(r"[\w./-]+\.[a-z]{2,3}", word)]
    return Path([*scripts, spec.command[0]][0]).name
