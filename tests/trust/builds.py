"""The images that the trust tests run."""

import io
import tarfile
from pathlib import Path

from shepdog_sidecar.runtime.docker import images
from shepdog_sidecar.shipped import SHIPPED

_LAYOUT = "ARG BASE\nFROM ${BASE}\nADD root.tar /\n"


class Link(str):
    """A symbolic link's target."""


def build(client, name):
    """From the folder of that name in images/."""
    context = {path.name: path.read_bytes() for path in Path(__file__).with_name("images").glob(f"{name}/*")}
    context |= {f"host/{path.name}": path.read_bytes() for path in (SHIPPED / "images/host").iterdir()}
    return images.ensure(
        client, f"shepdog-test-trust-{name}", context, lambda: images.base_image(client, print), print
    )


def with_files(client, base, files, instructions=""):
    """The base and these files, each a text or a Link."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path.lstrip("/"))
            if isinstance(content, Link):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
                archive.addfile(entry)
            else:
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content.encode()))
    # The tag is a hash of the context alone, so the context names the base.
    context = {"Dockerfile": f"# {base}\n{_LAYOUT}{instructions}".encode(), "root.tar": buffer.getvalue()}
    return images.ensure(client, "shepdog-test-trust-layout", context, lambda: base, print)
