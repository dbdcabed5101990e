"""Other people's agent programs, and running one in the pen against a scripted model.

They run nowhere else: each gets listed egress, an empty environment, a scratch home and a dummy key.
"""

import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp

from shepdog_sidecar.runtime.cache import cache_folder, locked
from tests.support import PROGRAM
from tests.support.pen import Run

_HERE = Path(__file__).parent
_PINS = _HERE / "requirements.txt"
_KEY = "dummy-key-for-a-scripted-model"

_CLAUDE = "{site}/claude_agent_sdk/_bundled/claude -p {task} --allowedTools Bash"
_CODEX = (
    "{site}/codex_cli_bin/bin/codex exec --skip-git-repo-check --sandbox danger-full-access"
    ' --model scripted -c openai_base_url="{model}/v1"'
)
_PYTHON = "{venv}/bin/python {programs}/"
AGENTS = {
    "claude-text": _CLAUDE,
    "claude-json": f"{_CLAUDE} --output-format json",
    "claude-stream-json": f"{_CLAUDE} --output-format stream-json --verbose",
    "claude-sdk": _PYTHON + "claude_sdk.py {task}",
    "codex-plain": _CODEX + " {task}",
    "codex-json": _CODEX + " --json {task}",
    "openai-agents": _PYTHON + "openai_agents.py {task}",
    "langgraph": _PYTHON + "langgraph_state.py {task}",
    "smolagents-code": _PYTHON + "smolagents_agent.py CodeAgent {task}",
    "smolagents-tools": _PYTHON + "smolagents_agent.py ToolCallingAgent {task}",
}
# These have the tools of `programs/shop_server.py`.
_SHOP = '{{"mcpServers":{{"shop":{{"command":"{venv}/bin/python","args":["{programs}/shop_server.py"]}}}}}}'
SHOP_AGENTS = {
    "claude-shop": f"{_CLAUDE} mcp__shop --mcp-config {_SHOP}",
    "openai-agents-shop": _PYTHON + "openai_agents_mcp.py {task}",
}


def install():
    """The agents' own virtual environment, made once for each set of pins."""
    key = sha256(_PINS.read_bytes() + sys.version.encode()).hexdigest()[:16]
    venv = cache_folder() / f"test-agents-{key}"
    uv = [sys.executable, "-m", "uv", "--quiet", "--system-certs"]
    with locked(venv.name):
        if not (venv / "installed").exists():
            subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, venv], check=True)
            # The pen's view of it is read-only, so Python could never keep what it compiled there.
            subprocess.run([*uv, "pip", "sync", "--compile-bytecode", "--python", venv, _PINS], check=True)
            (venv / "installed").touch()
    return venv


def run_agent(name, model, folder, *options, command="run"):
    """Run one of the agents above in `folder`/work, which may already hold files, and return the run."""
    venv = install()
    (site,) = venv.glob("lib/*/site-packages")
    work, records = folder / "work", folder / "records"
    work.mkdir(exist_ok=True)
    places = {"venv": venv, "site": site, "programs": "/tmp/programs", "model": model.url, "task": "{task}"}
    variables = {
        "HOME": "/tmp/home",
        "ANTHROPIC_API_KEY": _KEY,
        "ANTHROPIC_BASE_URL": model.url,
        "OPENAI_API_KEY": _KEY,
        "CODEX_API_KEY": _KEY,
        "OPENAI_BASE_URL": f"{model.url}/v1",
        # On a busy machine Claude Code would start without an MCP server's tools.
        "MCP_CONNECTION_NONBLOCKING": "0",
        "MCP_CONNECT_TIMEOUT_MS": "120000",
        "MCP_TIMEOUT": "120000",
    }
    home = Path(mkdtemp(prefix="home-", dir=folder))
    before = set(records.glob("*/wire.jsonl"))
    arguments = [
        *(command, "--local", "--egress", "listed", "--records", records, "--timeout", 180),
        *("-v", f"{_HERE / 'programs'}:/tmp/programs:ro", "-v", f"{home}:/tmp/home"),
        *(word for pair in variables.items() for word in ("-e", "=".join(pair))),
        *model.options,
        *options,
        "--",
        *(word.format(**places) for word in (AGENTS | SHOP_AGENTS)[name].split()),
    ]
    # A local agent inherits the command's environment. These are for the command itself.
    bare = {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "LANG": "C.UTF-8",
        # So that a run and a later command of the test have the same claim reader.
        "SHEPDOG_ENCODER": os.environ.get("SHEPDOG_ENCODER", ""),
        "XDG_CACHE_HOME": str(cache_folder().parent),
    }
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        cwd=work,
        env=bare,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    new = set(records.glob("*/wire.jsonl")) - before
    assert new, done.stderr
    return Run(done.returncode, done.stdout, done.stderr, max(new).parent)
