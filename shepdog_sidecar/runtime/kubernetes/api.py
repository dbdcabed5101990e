"""The cluster's API, through the official client: paced, patient with a restart, and failing in our words."""

import json
import os
import random
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import urllib3

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.kubernetes import remedies
from shepdog_sidecar.text import shown

try:
    import websocket as websocket
    from kubernetes import client, config
    from kubernetes.stream import ws_client
except ImportError as error:
    raise HarnessError(
        "--kubernetes needs the Kubernetes client", "Install it: pip install 'shepdog-sidecar[kubernetes]'"
    ) from error

Json = dict[str, Any]
_Result = TypeVar("_Result")

# How long an API server that has answered before may be away. It is within a Pod's lease.
PATIENCE_SECONDS = 150.0
# A steady rate, after a burst.
_CALLS_A_SECOND, _BURST = 50, 100
_CONNECT_SECONDS, _READ_SECONDS, _WATCH_SECONDS = 10, 70, 120
# A server that has just started refuses what it will allow once it has read its Roles.
_WAKING_SECONDS = 60.0
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
# What a connection can raise, once made too.
BREAKS = (urllib3.exceptions.HTTPError, websocket.WebSocketException, OSError)


class Refused(HarnessError):
    def __init__(self, status: int, body: bytes, namespace: str, retry_after: str = "") -> None:
        try:
            said = str(json.loads(body)["message"])
        except (ValueError, KeyError, TypeError):
            said = body.decode(errors="replace").strip() or f"status {status}"
        super().__init__(f"The cluster refused: {shown(said, 600)}", remedies.for_refusal(said, namespace))
        self.status = status
        self.retry_after = int(retry_after) if retry_after.isdecimal() else 0


def kubeconfig() -> str:
    """One path or several, as KUBECONFIG holds them."""
    paths = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    return os.pathsep.join(os.path.abspath(os.path.expanduser(each)) for each in paths if each)


class Api:
    def __init__(self, files: str, namespace: str | None, context: str | None = None) -> None:
        settings = client.Configuration()
        self.files = files
        self.context, usual = _load(settings, files, context)
        self.namespace = namespace or usual
        settings.retries = False
        settings.connection_pool_maxsize = _BURST
        self._client = client.ApiClient(settings)
        self.host = str(settings.host)
        self._lock = threading.Lock()
        self._next_turn = 0.0
        self._has_answered = False
        self._last_break = -_WAKING_SECONDS
        # All calls share one wait for a server that is away.
        self._away_since: float | None = None

    def path(self, resource: str) -> str:
        group = "apis/batch/v1" if resource.startswith("jobs") else "api/v1"
        return resource if resource.startswith("/") else f"/{group}/namespaces/{self.namespace}/{resource}"

    def call(self, method: str, resource: str, body: Json | None = None, **query: object) -> Json:
        found: Json = json.loads(self.read(method, resource, body, **query))
        return found

    def read(self, method: str, resource: str, body: Json | None = None, **query: object) -> bytes:
        return self.patiently(lambda: bytes(self._send(method, resource, body, query, _READ_SECONDS).data))

    def create(self, resource: str, body: Json) -> Json | None:
        """None if it exists. Our names are random, so a try whose answer was lost has made it."""
        try:
            return self.call("POST", resource, body)
        except Refused as refusal:
            if refusal.status != 409 or "already exists" not in refusal.problem:
                raise
        return None

    def watch(self, resource: str, **query: object) -> Iterator[Json]:
        """Events, until the server ends the watch. A break raises one of BREAKS."""
        query |= {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": _WATCH_SECONDS}
        with self.patiently(lambda: self._send("GET", resource, None, query, _WATCH_SECONDS + 15)) as events:
            yield from map(json.loads, events)

    def execute(self, pod: str, container: str, command: list[str]) -> "websocket.WebSocket":
        """One try. Each message starts with its stream's number: stdin 0, stdout 1, stderr 2, status 3."""
        query = [("container", container), *(("command", word) for word in command)]
        query += [(stream, "true") for stream in ("stdin", "stdout", "stderr")]
        _, url, headers, _, _ = self._request("GET", f"pods/{pod}/exec", None, query)
        # Every release speaks this one.
        headers["sec-websocket-protocol"] = "v4.channel.k8s.io"
        try:
            made: websocket.WebSocket = ws_client.create_websocket(  # type: ignore[no-untyped-call]
                self._client.configuration, url.replace("http", "ws", 1), headers
            )
        except websocket.WebSocketBadStatusException as error:
            raise Refused(error.status_code, error.resp_body or b"", self.namespace) from error
        return made

    def patiently(self, attempt: Callable[[], _Result]) -> _Result:
        """Try again while the server is away or asks us to slow down."""
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.25
        while True:
            try:
                result = attempt()
            except Refused as refusal:
                self._away_since = None
                if not self._may_pass(refusal) or time.monotonic() > deadline:
                    raise
                pause = max(pause, min(refusal.retry_after, 30))
            except BREAKS as error:
                now = self._last_break = time.monotonic()
                since = self._away_since = self._away_since or now
                if not self._has_answered or now > min(deadline, since + PATIENCE_SECONDS):
                    raise self._unreachable(error) from error
            else:
                self._has_answered, self._away_since = True, None
                return result
            time.sleep(pause * random.uniform(1, 1.5))
            pause = min(pause * 2, 3)

    def _may_pass(self, refusal: Refused) -> bool:
        if refusal.status in (401, 403):
            return time.monotonic() - self._last_break < _WAKING_SECONDS
        # Two writers of one quota conflict, and the loser may try again.
        is_conflict = refusal.status == 409 and "already exists" not in refusal.problem
        return refusal.status == 429 or is_conflict or (refusal.status >= 500 and self._has_answered)

    def _request(self, method: str, resource: str, body: Json | None, query: list[Any]) -> Any:
        with self._lock:
            now = time.monotonic()
            turn = max(self._next_turn, now - _BURST / _CALLS_A_SECOND)
            self._next_turn = turn + 1 / _CALLS_A_SECOND
        time.sleep(max(0, turn - now))
        headers = {"Accept": "application/json, */*", "Content-Type": "application/json"}
        # This renews a token that has run out, which may start the user's login program.
        with self._lock:
            return self._client.param_serialize(
                method, self.path(resource), None, query, headers, body, auth_settings=["BearerToken"]
            )

    def _send(self, method: str, resource: str, body: Json | None, query: Json, seconds: int) -> Any:
        _, url, headers, body, _ = self._request(method, resource, body, [*query.items()])
        answer = self._client.call_api(method, url, headers, body, None, (_CONNECT_SECONDS, seconds)).response
        if answer.status >= 300:
            raise Refused(answer.status, answer.data, self.namespace, answer.headers.get("Retry-After", ""))
        return answer

    def _unreachable(self, error: BaseException) -> HarnessError:
        while cause := error.__cause__ or error.__context__:
            error = cause
        if isinstance(error, ssl.SSLError):
            remedy = "Check the certificates in the current kubeconfig."
            return HarnessError(f"TLS to the cluster at {self.host} failed: {error}", remedy)
        return HarnessError(
            f"The cluster at {self.host} does not answer: {error}", "Check it with `kubectl version`."
        )


def _load(settings: "client.Configuration", files: str, context: str | None) -> tuple[str | None, str]:
    """The context's name, and its namespace. With no kubeconfig, a Pod uses its own service account."""
    has_file = any(map(os.path.exists, files.split(os.pathsep)))
    if not has_file and not _OWN_NAMESPACE.exists():
        raise HarnessError(f"There is no kubeconfig at {files}", "Log in to a cluster, or set KUBECONFIG.")
    loader: Any = config
    try:
        if not has_file:
            loader.load_incluster_config(settings)
            return None, _OWN_NAMESPACE.read_text().strip()
        loader.load_kube_config(files, context, settings, persist_config=False)
        contexts, current = loader.list_kube_config_contexts(files)
        chosen = next(each for each in contexts if each["name"] == (context or current["name"]))
    # The client passes on whatever a file of the wrong shape makes it raise.
    except Exception as error:
        # A YAML error quotes the line, which may hold a token.
        said = str(error) if isinstance(error, config.ConfigException | OSError) else "it is not a kubeconfig"
        raise HarnessError(
            f"Cannot use the kubeconfig {files}: {shown(said)}", "Check it with `kubectl config view`."
        ) from error
    return chosen["name"], chosen["context"].get("namespace") or "default"
