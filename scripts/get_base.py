"""Gets the base image if a build needs it. Exits 3, with no error line, if mmdebstrap must make one."""

import sys

from shepdog_sidecar.claim import base
from shepdog_sidecar.cli.console import say
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.docker import engine, images
from shepdog_sidecar.runtime.docker.pull import PullError

# Whether the encoder is here decides the image's tag.
base.obtain("auto", say)
with engine.engine() as client:
    try:
        if not engine.has_image(client, images.tag(images.SIDECAR, images.sidecar_context())):
            images.base_image(client, say)
    except HarnessError as error:
        if isinstance(error, PullError):
            say(images.instead_of_pull(error))
        sys.exit(3)
