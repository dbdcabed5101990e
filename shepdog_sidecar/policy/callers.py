"""Who may use a shared proxy, and where it may listen."""

from collections.abc import Mapping
from pathlib import Path

import yaml

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.names import is_loopback, normal_host
from shepdog_sidecar.text import read_text

_MAX_FILE_BYTES = 1024 * 1024
_SHAPE = "Write one `name: token` a line."


def read_callers(path: Path) -> dict[str, str]:
    try:
        # As nodes, a token such as 0123 or `no` stays as it was typed, and an alias expands nothing.
        # PyYAML refuses the tabs that JSON may be indented with.
        root = yaml.compose(read_text(path, _MAX_FILE_BYTES).replace("\t", " "), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        # The parser's own message would quote the line, token and all.
        mark = getattr(error, "problem_mark", None)
        raise UsageError(f"{path}{f', line {mark.line + 1},' if mark else ''} is not YAML", _SHAPE) from None
    if not isinstance(root, yaml.MappingNode) or not root.value:
        raise UsageError(f"{path} names no callers", _SHAPE)
    tokens: dict[str, str] = {}
    for name, token in root.value:
        where = f"{path}, line {name.start_mark.line + 1}"
        if not all(isinstance(node, yaml.ScalarNode) and node.value for node in (name, token)):
            raise UsageError(f"{where}: a caller needs a name and a token", _SHAPE)
        if not (name.value + token.value).isprintable():
            raise UsageError(f"{where}: a name and a token must each be one printable line", _SHAPE)
        if ":" in name.value or name.value in tokens:
            raise UsageError(
                f"{where}: the name is repeated or has a colon", "Give each caller a plain name."
            )
        tokens[name.value] = token.value
    return tokens


def listening_address(text: str, tokens: Mapping[str, str] | None) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or len(port) > 5 or int(port) > 65535:
        raise UsageError(f"--listen {text!r} is not HOST:PORT", "Write it as in 127.0.0.1:8080")
    host = normal_host(host) or "127.0.0.1"
    # A resolver may send a name under `.localhost` anywhere.
    if tokens is None and (not is_loopback(host) or host.endswith(".localhost")):
        raise UsageError(
            f"Anyone who can reach {host} could use the proxy and its secrets",
            "Give each caller a token with --callers FILE, or listen on 127.0.0.1.",
        )
    return host, int(port)
