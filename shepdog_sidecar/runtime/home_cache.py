"""A throwaway layer over the user's caches, for a local agent.

Tools such as `uv run` and `npx` write there before all else, and others read models or browsers from there.
"""

import os
from contextlib import suppress
from pathlib import Path

# Run in the pen's own mount namespace, as `sh -c SCRIPT LAYERS CACHE... -- COMMAND...`. Where the kernel
# allows no overlay in a user namespace (before 5.11), the agent's cache starts empty.
_SCRIPT = """
lay() (
    PATH=/usr/bin:/bin:$PATH
    mkdir -p "$1/upper" "$1/work" "$1/seen" && cd "$1" && ln -s "$2" lower || exit
    mount -t overlay -o userxattr,lowerdir=lower,upperdir=upper,workdir=work cache seen 2>/dev/null
)
(PATH=/usr/bin:/bin:$PATH; mount -t tmpfs layers "$0") || exit 4
number=0
while [ "$1" != -- ]; do
    lay "$0/$number" "$1"
    number=$((number + 1))
    shift
done
shift
exec "$@"
"""


def layered(layers: Path) -> tuple[list[str], list[str]]:
    """The start of a command that lays the layers in this new folder, and bubblewrap's arguments for them."""
    layers.mkdir()
    home = Path(os.path.expanduser("~"))
    usual = [home / ".cache", home / ".npm", Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")]
    # The agent could not make it, since its home is read-only.
    with suppress(OSError):
        usual[0].mkdir(0o700)
    caches = [*dict.fromkeys(str(each.resolve()) for each in usual if os.path.isdir(each))]
    binds = [word for n, cache in enumerate(caches) for word in ("--bind", f"{layers}/{n}/seen", cache)]
    return ["/bin/sh", "-c", _SCRIPT, str(layers), *caches, "--"], binds


def variables() -> dict[str, str]:
    """npm would make its own folder in the home."""
    home = Path(os.path.expanduser("~"))
    return {} if os.path.isdir(home / ".npm") else {"npm_config_cache": str(home / ".cache/npm")}
