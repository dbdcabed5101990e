"""The host's CA bundle and its pip, apt and proxy settings, for a build behind a company proxy."""

import configparser
import io
import os
import re
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

from shepdog_sidecar.policy.names import is_loopback

_CA_VARIABLES = ("PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE")
# The rest of pip's settings name the host's own files or its own Python.
_PIP_SETTINGS = (
    "index-url",
    "extra-index-url",
    "trusted-host",
    "proxy",
    "timeout",
    "default-timeout",
    "retries",
)
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


def host_files() -> dict[str, bytes]:
    """The files for `host/` in a build's context."""
    pip = _pip_settings()
    if _is_own(pip.get("proxy", "")):
        del pip["proxy"]
    apt = [line for line in apt_settings().splitlines(keepends=True) if not _is_own(line.partition('"')[2])]
    files = {"apt.conf": "".join(apt).encode()}
    if kept := {name: pip[name] for name in _PIP_SETTINGS if name in pip}:
        config, text = configparser.RawConfigParser(), io.StringIO()
        config["global"] = kept
        config.write(text)
        files["pip.conf"] = text.getvalue().encode()
    candidates = [*map(os.environ.get, _CA_VARIABLES), pip.get("cert"), ssl.get_default_verify_paths().cafile]
    if bundles := dict.fromkeys(path for path in candidates if path and os.path.isfile(path)):
        files["ca-bundle.pem"] = b"\n".join(Path(path).read_bytes() for path in bundles)
    return files


def proxy_arguments() -> dict[str, str]:
    """Docker keeps build arguments with these names out of an image's history."""
    names = [*_PROXY_VARIABLES, *map(str.upper, _PROXY_VARIABLES)]
    return {
        name: os.environ[name]
        for name in names
        if name in os.environ and (name.lower() == "no_proxy" or not _is_own(os.environ[name]))
    }


def _is_own(proxy: str) -> bool:
    """Whether it is on this machine's loopback. In a build, that address would be the container's own."""
    found = re.match(r"\s*(?:\w+://)?(?:[^/]*@)?(?:\[([^]]*)\]|([\w.-]*))", proxy.lower())
    host = found and (found[1] or found[2])
    return bool(host and (host == "0.0.0.0" or is_loopback(host)))


def apt_settings() -> str:
    if not shutil.which("apt-config"):
        return ""
    dump = subprocess.run(["apt-config", "dump"], capture_output=True, text=True, check=False).stdout
    wanted = ("acquire::http::proxy ", "acquire::https::proxy ", "acquire::check-")
    return "".join(f"{line}\n" for line in dump.splitlines() if line.lower().startswith(wanted))


def _pip_settings() -> dict[str, str]:
    user = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    files = ["/etc/xdg/pip/pip.conf", "/etc/pip.conf", "~/.pip/pip.conf", f"{user}/pip/pip.conf"]
    files += [f"{sys.prefix}/pip.conf", os.environ.get("PIP_CONFIG_FILE", "")]
    config = configparser.RawConfigParser(strict=False)
    config.read(map(os.path.expanduser, files), "utf-8-sig")
    pairs = [pair for section in ("global", "install") if section in config for pair in config.items(section)]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in pairs}
