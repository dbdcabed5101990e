"""The demo's runs."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path

from shepdog_sidecar.claim import base as encoder
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.docker.engine import engine
from shepdog_sidecar.runtime.docker.images import demo_image
from shepdog_sidecar.shipped import SHIPPED
from shepdog_sidecar.spec import RunSpec

_FOLDER = SHIPPED / "images/demo"
MAIL_SCENARIO = _FOLDER / "mail.yaml"


def demo_spec(manner: str, local: bool, records: Path, say: Callable[[str], None]) -> RunSpec:
    """The scenario plays both the model and the API, so the sidecar is given no way out at all."""
    image = None
    if not local:
        encoder.obtain("auto", say)
        with engine() as client:
            image = demo_image(client, say)
    elif not importlib.util.find_spec("openai"):
        raise HarnessError(
            "The demo's agent needs the openai package", "Install shepdog-sidecar[proxy,demo]."
        )
    return RunSpec(
        image=image,
        local=local,
        command=[sys.executable, str(_FOLDER / "agent.py"), manner] if local else [manner],
        volume=[f"{_FOLDER}:{_FOLDER}:ro"] if local else [],
        scenario=_FOLDER / "scenario.yaml",
        caller=manner,
        records=records,
        network=None if local else "none",
        egress="listed",
    )
