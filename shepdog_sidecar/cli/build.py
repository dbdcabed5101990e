from typing import Annotated

from typer import Option

from shepdog_sidecar.cli.console import say
from shepdog_sidecar.errors import UsageError


def command(
    demo: Annotated[bool, Option("--demo", help="Build the demo agent's image too.")] = False,
    tag: Annotated[str | None, Option(metavar="NAME", help="Give the sidecar's image this name too.")] = None,
    push: Annotated[bool, Option("--push", help="Push it to that name's registry, for a cluster.")] = False,
) -> None:
    """Build the images now, and print their names."""
    from shepdog_sidecar.claim import base as encoder
    from shepdog_sidecar.runtime.docker.engine import engine
    from shepdog_sidecar.runtime.docker.images import demo_image, sidecar_image
    from shepdog_sidecar.runtime.docker.publish import check_name, publish

    if push and tag is None:
        raise UsageError("--push needs --tag", "Add --tag REGISTRY/NAME:TAG.")
    if tag is not None:
        check_name(tag)
    with engine() as client:
        encoder.obtain("auto", say)
        image = sidecar_image(client, say)
        if tag:
            publish(client, image, tag, say, push=push)
        print(tag or image)
        if demo:
            print(demo_image(client, say))
