"""The user's file, as Compose itself resolves it: interpolation, env files, `extends` and profiles."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.runtime.docker import compose
from shepdog_sidecar.text import shown

Config = dict[str, Any]


def resolve(file: Path, service: str | None) -> Config:
    """Naming a service turns its profile on, as it does for `docker compose up`."""
    config = _config(file)
    if service not in config["services"] and (profiles := _ask(file, "config", "--profiles").split()):
        config = _config(file, *(word for each in profiles for word in ("--profile", each)))
    if service not in config["services"]:
        problem = (
            f"has no service {shown(service)}" if service else "needs --service to say which is the agent"
        )
        names = shown(", ".join(sorted(config["services"])) or "none", 400)
        raise UsageError(f"{file} {problem}", f"Its services are: {names}.")
    return config


def _config(file: Path, *options: str) -> Config:
    config = replaced(yaml.safe_load(_ask(file, *options, "config")) or {}, "$$", "$")
    return {**config, "services": config.get("services") or {}}


def _ask(file: Path, *words: str) -> str:
    path = Path(os.path.abspath(file))
    done = compose.call([*compose.compose_command(), "--ansi", "never", "-f", str(path), *words], path.parent)
    if done.returncode:
        said = done.stderr.rpartition("Traceback")[2].strip().splitlines()
        said = said[-1:] if "Traceback" in done.stderr else said
        reason = " ".join(line.strip() for line in said if not re.search(r"level=warning|^WARN", line))
        raise UsageError(
            f"Compose cannot read {file}: {shown(reason or 'no reason given', 600).rstrip('.')}",
            "Mend it until `docker compose config` takes it.",
        )
    return done.stdout


def replaced(value: Any, old: str, new: str) -> Any:
    """In every text. Compose writes and reads a plain `$` as two."""
    if isinstance(value, dict):
        return {key: replaced(each, old, new) for key, each in value.items()}
    if isinstance(value, list):
        return [replaced(each, old, new) for each in value]
    return value.replace(old, new) if isinstance(value, str) else value
