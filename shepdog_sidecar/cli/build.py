from typing import Annotated

from typer import Option

from shepdog_sidecar.cli.console import say


def command(
    demo: Annotated[bool, Option("--demo", help="Build the demo agent's image too.")] = False,
) -> None:
    """Build the images now, and print their names."""
    from shepdog_sidecar.claim import base as encoder
    from shepdog_sidecar.runtime.docker.engine import engine
    from shepdog_sidecar.runtime.docker.images import demo_image, sidecar_image

    with engine() as client:
        encoder.obtain("auto", say)
        print(sidecar_image(client, say))
        if demo:
            print(demo_image(client, say))
