"""The trial on Docker. The canary is a container on an internal network that is made for it."""

import secrets
from dataclasses import replace
from pathlib import Path

import docker
from docker.errors import APIError
from docker.models.networks import Network

from shepdog_sidecar.doctor import probes
from shepdog_sidecar.doctor.of_companion import companion_trial
from shepdog_sidecar.doctor.trial import CANARY, PROBES, Trial, hold_trial
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.docker.engine import LABEL
from shepdog_sidecar.runtime.docker.removal import remove_labelled
from shepdog_sidecar.runtime.life import Stop
from shepdog_sidecar.runtime.workspace import owner_label
from shepdog_sidecar.spec import RunSpec


def docker_trial(client: docker.DockerClient, image: str, scratch: Path, stop: Stop) -> Trial:
    labels = {LABEL: owner_label(None)}
    logs = docker.types.LogConfig(type="json-file")
    network = _network(client, labels)
    name = str(network.name)
    try:
        endpoint = client.api.create_endpoint_config(aliases=[probes.CANARY, probes.ALLOWED])
        canary = client.containers.create(
            image,
            entrypoint=["python", "-c", CANARY],
            network=name,
            networking_config={name: endpoint},
            log_config=logs,
            labels=labels,
        )
        canary.start()
        if not next(canary.logs(stdout=False, stream=True, follow=True), b"").startswith(b"ready"):
            raise HarnessError("The canary did not start", "Rebuild it: shepdog-sidecar clean --images")
        canary.reload()
        place = canary.attrs["NetworkSettings"]["Networks"][name]
        addresses = [each for each in (place["IPAddress"], place["GlobalIPv6Address"]) if each]

        def control() -> None:
            entrypoint = ["python", "-c", PROBES, *addresses]
            client.containers.run(image, entrypoint=entrypoint, network=name, log_config=logs, labels=labels)

        def heard() -> list[str]:
            return str(canary.logs(stderr=False).decode()).split()

        spec = RunSpec(image=image, entrypoint="python", network=name, records=scratch)
        open_ways = companion_trial(spec, addresses, heard, stop)
        return replace(hold_trial(spec, addresses, control, heard, stop), from_companion=open_ways)
    finally:
        remove_labelled(client, f"{LABEL}={labels[LABEL]}")
        network.remove()


def _network(client: docker.DockerClient, labels: dict[str, str]) -> Network:
    name = f"shepdog-doctor-{secrets.token_hex(4)}"
    subnet = docker.types.IPAMPool(f"fd5e:{secrets.token_hex(2)}:{secrets.token_hex(2)}::/64")
    ipam = docker.types.IPAMConfig(pool_configs=[subnet])
    try:
        return client.networks.create(name, internal=True, labels=labels, enable_ipv6=True, ipam=ipam)
    except APIError:
        # This engine has no IPv6.
        return client.networks.create(name, internal=True, labels=labels)
