"""Files to and from the engine, which takes and gives them as tar archives."""

import io
import shutil
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import docker


def read_files(folder: Path, under: str = "") -> dict[str, bytes]:
    return {
        f"{under}{path.relative_to(folder)}": path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def pack(files: Mapping[str, bytes], *empty_folders: str) -> io.BytesIO:
    # With its folders listed, a build's context is the one that Compose sends, and both share the cache.
    folders = {str(each) for name in (*files, *empty_folders) for each in Path(name).parents[:-1]}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for folder in sorted({*folders, *empty_folders}):
            entry = tarfile.TarInfo(folder)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    buffer.seek(0)
    return buffer


def fetch(client: docker.DockerClient, container: str, path: str, to: Path) -> None:
    """Copy a file or a folder out of a container. Only plain files are taken, and none lands outside `to`."""
    with tempfile.TemporaryFile(dir=to.parent) as spool:
        spool.writelines(client.api.get_archive(container, path)[0])
        spool.seek(0)
        with tarfile.open(fileobj=spool) as archive:
            for entry in archive:
                # The first part is the name of what was asked for.
                parts = PurePosixPath(entry.name.lstrip("/")).parts[1:]
                if entry.isfile() and ".." not in parts and (content := archive.extractfile(entry)):
                    target = to.joinpath(*parts)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with target.open("wb") as file:
                        shutil.copyfileobj(content, file)
