"""What git and pip expect to find on a server."""

import io
import subprocess
import zipfile

_WHEEL = "tiny-1.0-py3-none-any.whl"


def git_repository(folder):
    """Its files by path, for git's dumb protocol."""
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in ("init", "commit --allow-empty --no-gpg-sign -m First", "update-server-info"):
        subprocess.run([*git, *command.split()], check=True, capture_output=True)
    root = folder / ".git"
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def package_index():
    """Its files by path. It has one package, `tiny`."""
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        archive.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("tiny-1.0.dist-info/RECORD", "")
    return {"tiny/index.html": f'<a href="{_WHEEL}">{_WHEEL}</a>', f"tiny/{_WHEEL}": wheel.getvalue()}
