"""The init container: makes what the agent mounts, which must exist before its container does."""

import shutil
from pathlib import Path

from shepdog_sidecar.afterwards import MEETING
from shepdog_sidecar.pen.addresses import HOSTNAME, PEN_V4
from shepdog_sidecar.roles.pod.marks import PLACES
from shepdog_sidecar.version import VERSION


def main(_: list[str]) -> int:
    shown = PLACES.trust
    shutil.copytree("/.shepdog/bin", shown / "bin", dirs_exist_ok=True)
    for folder in (PLACES.control, PLACES.records, shown / Path(MEETING).name):
        folder.mkdir(exist_ok=True)
    for path in (PLACES.ca, PLACES.bundle, PLACES.java_store, PLACES.nss_store):
        path.touch()
    # The Pod's own are shared, so through them a root agent could choose what the sidecar dials.
    (shown / "resolv.conf").write_text(f"nameserver {PEN_V4}\n")
    (shown / "hosts").write_text("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n")
    (shown / "hostname").write_text(f"{HOSTNAME}\n")
    # The host reads this in the Pod's status.
    Path("/dev/termination-log").write_text(VERSION)
    return 0
