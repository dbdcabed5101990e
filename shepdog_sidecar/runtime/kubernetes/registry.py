"""Reading an image's settings from its registry, with the user's `docker login`. No layer is fetched."""

import re
from contextlib import suppress
from typing import Any

import requests
from docker import auth
from docker.errors import DockerException

from shepdog_sidecar.runtime.docker.engine import Image
from shepdog_sidecar.text import shown

_HUB, _HUB_API = "docker.io", "registry-1.docker.io"
_ACCEPTED = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_SECONDS = 15


class Unreadable(Exception):
    """Its text ends a sentence that starts "The registry"."""


def split(image: str) -> tuple[str, str, str]:
    """The registry, the repository, and the digest or else the tag."""
    name, _, digest = image.partition("@")
    host, slash, rest = name.partition("/")
    if slash and (host == "localhost" or re.search(r"[.:]", host)):
        host, name = _HUB if host == f"index.{_HUB}" else host, rest
    else:
        host = _HUB
    path, _, tag = name.partition(":")
    return host, f"library/{path}" if host == _HUB and "/" not in path else path, digest or tag or "latest"


def describe(image: str) -> Image:
    host, path, reference = split(image)
    try:
        with requests.Session() as session:
            read = _Repository(session, host, path).read
            found = read(f"manifests/{reference}")
            if "manifests" in found:
                found = read(f"manifests/{min(found['manifests'], key=_preference)['digest']}")
            digest = found["config"]["digest"]
            config = read(f"blobs/{digest}").get("config") or {}
        folders = config.get("WorkingDir") or "", tuple(config.get("Volumes") or ())
        return Image(digest, config.get("Entrypoint") or [], config.get("Cmd") or [], *folders)
    except requests.HTTPError as error:
        raise Unreadable(f"answers {getattr(error.response, 'status_code', 'with an error')}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Unreadable("gives no image of that name") from error
    except requests.RequestException as error:
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        raise Unreadable(f"cannot be reached ({shown(str(cause))})") from error


def _preference(entry: Any) -> tuple[bool, bool]:
    """An index also lists other systems' images, and attestations."""
    platform = entry.get("platform") or {}
    return platform.get("os") != "linux", platform.get("architecture") != "amd64"


class _Repository:
    def __init__(self, session: requests.Session, host: str, path: str) -> None:
        self._session, self._host = session, host
        self._scope = f"repository:{path}:pull"
        self._url = f"{_HUB_API if host == _HUB else host}/v2/{path}"
        self._scheme = "https"
        session.headers["Accept"] = ", ".join(_ACCEPTED)

    def read(self, what: str) -> Any:
        answer = self._get(what)
        if answer.status_code == 401:
            self._log_in(answer.headers.get("WWW-Authenticate", ""))
            answer = self._get(what)
        answer.raise_for_status()
        return answer.json()

    def _get(self, what: str) -> requests.Response:
        try:
            return self._session.get(f"{self._scheme}://{self._url}/{what}", timeout=_SECONDS)
        except requests.exceptions.SSLError:
            # As the engines do, plain HTTP is spoken only to this machine itself.
            if self._scheme == "http" or not re.fullmatch(r"(localhost|127[.\d]+)(:\d+)?", self._host):
                raise
        self._scheme = "http"
        return self._get(what)

    def _log_in(self, challenge: str) -> None:
        stored: dict[str, str] = {}
        # A public image needs no credential helper, so a broken one is passed over.
        with suppress(DockerException):
            found = auth.load_config().resolve_authconfig(self._host) or {}
            stored = {name.lower(): value for name, value in found.items()}
        login = (stored["username"], stored.get("password", "")) if stored.get("username") else None
        if not challenge.lower().startswith("bearer"):
            self._session.auth = login
            return
        asked = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        query = {"service": asked.get("service", ""), "scope": self._scope}
        if refresh := stored.get("identitytoken"):
            form = {"grant_type": "refresh_token", "refresh_token": refresh, "client_id": "shepdog-sidecar"}
            answer = requests.post(asked["realm"], query | form, timeout=_SECONDS)
        else:
            answer = requests.get(asked["realm"], query, auth=login, timeout=_SECONDS)
        answer.raise_for_status()
        given = answer.json()
        self._session.headers["Authorization"] = f"Bearer {given.get('token') or given['access_token']}"
