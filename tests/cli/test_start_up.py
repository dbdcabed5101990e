import subprocess
import sys

from tests.support import cli


def imported_by(code):
    probe = f"import sys; {code}; print(*{{name.partition('.')[0] for name in sys.modules}})"
    return set(subprocess.check_output([sys.executable, "-c", probe], text=True).split())


def test_help_loads_none_of_the_machinery():
    heavy = {"docker", "pydantic", "jinja2", "yaml", "cryptography", "mitmproxy", "rich"}
    assert not imported_by("from shepdog_sidecar.cli.app import build_app; build_app()") & heavy


def test_the_host_needs_nothing_of_the_proxy_extra():
    modules = (
        "api",
        "runtime.docker.generate",
        "runtime.local",
        "doctor.checks",
        "evaluate.proof",
        "reconcile",
    )
    found = imported_by("import " + ", ".join(f"shepdog_sidecar.{name}" for name in modules))
    assert not found & {"mitmproxy", "uvloop", "dns", "wsproto"}


def test_a_run_in_docker_is_spared_paramiko_and_its_caller_can_still_have_it():
    assert "paramiko" not in imported_by("import shepdog_sidecar.runtime.docker.launch")
    assert "paramiko" in imported_by(
        "import shepdog_sidecar.runtime.docker, docker; docker.transport.sshconn.paramiko.SSHClient"
    )


def test_the_shell_completes_commands_and_options():
    def completions(*words):
        variables = {"COMP_WORDS": " ".join(["shepdog-sidecar", *words]), "COMP_CWORD": str(len(words))}
        return cli(env={"_SHEPDOG_SIDECAR_COMPLETE": "complete_bash", **variables}).stdout.split()

    assert completions("ver") == ["verify"]
    assert completions("run", "--pass") == ["--passthrough"]
    assert completions("run", "--scenario", "dry") == ["dry_run_trap"]
