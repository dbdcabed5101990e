"""Finding the containers of a test's own run."""

from shepdog_sidecar.runtime.docker.engine import LABEL


def leftovers(client, pen):
    """Every container, volume and scratch folder that belongs to a run in this pen."""
    containers = client.api.containers(all=True, filters={"label": LABEL})
    volumes = client.api.volumes(filters={"label": LABEL})["Volumes"] or []
    ours = [each for each in (*containers, *volumes) if f":{pen.records}/" in each["Labels"][LABEL]]
    return [*ours, *pen.records.glob(".project-*")]


def service(client, pen, name):
    (found,) = [
        each
        for each in client.api.containers(all=True, filters={"label": f"com.docker.compose.service={name}"})
        if f":{pen.records}/" in each["Labels"].get(LABEL, "")
    ]
    return client.containers.get(found["Id"])
