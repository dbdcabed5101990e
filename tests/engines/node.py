"""One real Kubernetes node in a box, and a user who has only the Role that we ship."""

import http.client
import io
import json
import os
import platform
import secrets
import ssl
import subprocess
import tarfile
import tempfile
import time
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import yaml

from shepdog_sidecar.runtime.docker.archives import pack
from shepdog_sidecar.runtime.kubernetes.remedies import ROLE
from tests.engines import downloads
from tests.engines.box import OWN_ADDRESS, Kind, boxed
from tests.support import PROGRAM, eventually
from tests.support.certificates import make_certificates

NAME = "box"
NAMESPACE = "trials"
USER = "tester"
_API = "https://127.0.0.1:6443"
_PAUSE = "localhost/pause:1"
_ALONE = ("--leader-elect=false", "--secure-port=0")
_PLUGINS = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "cni0",
            "isGateway": True,
            "ipam": {"type": "host-local", "subnet": "10.78.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]},
        }
    ],
}
# A box's root may not raise limits.
_CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{_PAUSE}"
  restrict_oom_score_adj = true
  disable_apparmor = true
  cni = {{bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/pods"}}
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": OWN_ADDRESS,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "evictionHard": {"memory.available": "100Mi"},
    "failCgroupV1": False,
    "failSwapOn": False,
    "imageGCHighThresholdPercent": 100,
    "makeIPTablesUtilChains": False,
    "maxOpenFiles": 20000,
    "oomScoreAdj": 0,
}
# These belong to the whole machine, and the kubelet would set them. It is shown files that already agree.
_SYSCTLS = {"vm/overcommit_memory": 1, "vm/panic_on_oom": 0, "kernel/panic": 10, "kernel/panic_on_oops": 1}
_AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "users": [USER], "omitStages": ["ResponseStarted", "ResponseComplete"]}],
}


@contextmanager
def in_network_of(box):
    """A socket that this thread makes meanwhile belongs to the box's network."""
    pid = (box.folder / "pid").read_text().strip()
    with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{pid}/ns/net") as theirs:
        os.setns(theirs, os.CLONE_NEWNET)
        try:
            yield
        finally:
            os.setns(ours, os.CLONE_NEWNET)


class Node:
    def __init__(self, box):
        self.box = box
        self.files = box.folder / "shared"
        self._tokens = {name: secrets.token_hex(16) for name in ("admin", USER)}

    # As the cluster's administrator.

    def api(self, method, path, body=None):
        """A path with no first slash lies in the tests' namespace."""
        group = "apis/batch/v1" if path.startswith("jobs") else "api/v1"
        path = path if path.startswith("/") else f"/{group}/namespaces/{NAMESPACE}/{path}"
        trust = ssl.create_default_context(cafile=self.files / "ca.pem")
        connection = http.client.HTTPSConnection("127.0.0.1", 6443, context=trust, timeout=60)
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._tokens['admin']}", "Content-Type": kind}
        # Most callers poll, and each call costs a handshake.
        time.sleep(0.1)
        try:
            with in_network_of(self.box):
                connection.connect()
            connection.request(method, path, body and json.dumps(body), headers)
            answer = connection.getresponse()
            text = answer.read().decode(errors="replace")
        finally:
            connection.close()
        assert answer.status < 300, text
        return json.loads(text) if "json" in answer.headers.get("Content-Type", "") else text

    def items(self, kind, namespace=NAMESPACE):
        group = "apis/batch/v1" if kind == "jobs" else "api/v1"
        return self.api("GET", f"/{group}/namespaces/{namespace}/{kind}")["items"]

    def leftovers(self, namespace=NAMESPACE):
        kinds = ("jobs", "pods", "secrets")
        return [
            f"{kind}/{each['metadata']['name']}" for kind in kinds for each in self.items(kind, namespace)
        ]

    def namespace(self, name, labels=None, *, with_role=True):
        self.api("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        if with_role:
            role = yaml.safe_load(ROLE.read_text())
            binding = {
                "metadata": role["metadata"],
                "roleRef": {"kind": "Role", "name": role["metadata"]["name"]},
                "subjects": [{"kind": "User", "name": USER}],
            }
            for kind, body in {"roles": role, "rolebindings": binding}.items():
                self.api("POST", f"/apis/rbac.authorization.k8s.io/v1/namespaces/{name}/{kind}", body)
        eventually(lambda: self.items("serviceaccounts", name))
        return name

    def calls(self):
        """All that the user has asked of the API."""
        return [json.loads(line) for line in (self.files / "audit.log").read_text().splitlines()]

    def restart_api(self):
        self.box.run("sh", "-c", 'kill -9 "$(cat /run/api.pid)"')
        eventually(lambda: not self.box.run("ss", "-Hltn", "sport = 6443"))
        self._start_api()

    def load(self, machine, *names):
        """Give the node these images of this machine's engine, as `kind load` does."""
        api = machine.api
        saved = api.get(f"{api.base_url}/images/get", params={"names": names}, stream=True, timeout=None)
        with tempfile.NamedTemporaryFile(dir=self.files) as archive:
            archive.writelines(saved.iter_content(1 << 20))
            archive.flush()
            self.box.run("ctr", "-n", "k8s.io", "images", "import", archive.name)

    # As the user, who has no engine.

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.box.folder))

    def start(self, folder, *arguments, env=None, **options):
        variables = {"KUBECONFIG": self.files / f"{USER}.yaml", **(env or {})}
        settings = [f"{name}={value}" for name, value in variables.items()]
        command = [*self.box.as_user(), *settings, PROGRAM, *map(str, arguments)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=folder, text=True, **{**streams, **options})

    def cli(self, folder, *arguments, env=None):
        return finish(self.start(folder, *arguments, env=env))

    # Starting it.

    def _start_api(self):
        files = self.files
        self.box.start(
            *("sh", "-c", 'echo $$ > /run/api.pid && exec "$@"', "sh", files / "kube-apiserver"),
            *("--etcd-servers=http://127.0.0.1:2379", f"--advertise-address={OWN_ADDRESS}"),
            *(f"--tls-cert-file={files}/server.crt", f"--tls-private-key-file={files}/server.key"),
            *(f"--token-auth-file={files}/tokens.csv", "--authorization-mode=RBAC"),
            f"--service-account-key-file={files}/server.crt",
            f"--service-account-signing-key-file={files}/server.key",
            *(f"--service-account-issuer={_API}", "--service-cluster-ip-range=10.79.0.0/24"),
            *(f"--audit-policy-file={files}/audit.json", f"--audit-log-path={files}/audit.log"),
            "--kubelet-preferred-address-types=InternalIP",
        )
        eventually(lambda: self._answers("/readyz"))

    def _answers(self, path):
        try:
            return self.api("GET", path)
        except (OSError, AssertionError):
            return None

    def _start_program(self, name, *flags):
        self.box.start(self.files / name, f"--kubeconfig={self.files}/admin.yaml", *flags)

    def start_control_plane(self, *controller_flags):
        files = self.files
        for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"):
            os.link(downloads.kubernetes() / name, files / name)
        make_certificates(files, [])
        (files / "audit.json").write_text(json.dumps(_AUDIT))
        admin, user = self._tokens.values()
        (files / "tokens.csv").write_text(f"{admin},admin,admin,system:masters\n{user},{USER},{USER}\n")
        for name, token in self._tokens.items():
            cluster = {"server": _API, "certificate-authority": f"{files}/ca.pem"}
            context = {"cluster": "c", "user": "u", "namespace": NAMESPACE}
            parts = {"cluster": ("c", cluster), "user": ("u", {"token": token}), "context": ("c", context)}
            config = {f"{kind}s": [{"name": label, kind: value}] for kind, (label, value) in parts.items()}
            (files / f"{name}.yaml").write_text(yaml.safe_dump({**config, "current-context": "c"}))
        self.box.start("etcd", "--data-dir=/var/lib/etcd", "--log-level=warn")
        self._start_api()
        self._start_program(
            "kube-controller-manager", *_ALONE, f"--root-ca-file={files}/ca.pem", *controller_flags
        )
        self.namespace(NAMESPACE)

    def start_runtime(self):
        box = self.box
        box.start_registry()
        box.write("/etc/cni/pods/10.conflist", json.dumps(_PLUGINS))
        box.write("/etc/containerd/config.toml", _CONTAINERD)
        box.start("containerd")
        eventually((box.folder / "run/containerd/containerd.sock").exists)
        (self.files / "pause.tar").write_bytes(_pause_image((box.root / "usr/bin/busybox").read_bytes()))
        box.run("ctr", "-n", "k8s.io", "images", "import", self.files / "pause.tar")

    def start_kubelet(self):
        box = self.box
        box.run("mknod", "-m", "644", "/dev/kmsg", "c", "1", "11")
        for name, value in _SYSCTLS.items():
            box.write(f"/run/sysctl/{name}", f"{value}\n")
            box.run("mount", "--bind", f"/run/sysctl/{name}", f"/proc/sys/{name}")
        box.write("/etc/kubelet.json", json.dumps(_KUBELET))
        self._start_program("kube-scheduler", *_ALONE)
        self._start_program("kubelet", "--config=/etc/kubelet.json", f"--node-ip={OWN_ADDRESS}")

        def is_ready():
            found = self._answers(f"/api/v1/nodes/{NAME}")
            return found and not found["spec"].get("taints")

        eventually(is_ready)


def finish(process, seconds=900):
    with process:
        try:
            stdout, stderr = process.communicate(timeout=seconds)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def _pause_image(busybox):
    """One static program that sleeps, as `docker save` would give it."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        entry = tarfile.TarInfo("busybox")
        entry.size, entry.mode = len(busybox), 0o755
        archive.addfile(entry, io.BytesIO(busybox))
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Entrypoint": ["/busybox", "sleep", "inf"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{sha256(layer.getvalue()).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [_PAUSE], "Layers": ["layer.tar"]}]
    described = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    return pack({**described, "layer.tar": layer.getvalue()}).getvalue()


@contextmanager
def empty_node():
    """Nothing runs in it yet."""
    with boxed(
        Kind("kubernetes", downloads.NODE_SUITE, "Kubernetes"), downloads.root(downloads.NODE_SUITE)
    ) as box:
        (box.folder / "home").mkdir()
        try:
            yield Node(box)
        except AssertionError as error:
            error.add_note((box.folder / "log").read_text(errors="replace")[-3000:])
            raise
