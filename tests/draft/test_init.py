import json
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from shepdog_sidecar.draft.allow import allow_list, routes_for
from shepdog_sidecar.policy.egress import Policy, Target
from shepdog_sidecar.scenario.load import load
from shepdog_sidecar.settings import PolicySettings
from tests.report.records import begin, edit, finish, mail
from tests.scenario.runs import request_to
from tests.support import PROGRAM, cli

AGENT = """
import os, random, socket, sys, urllib.request

def call(method, url):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, b"{}" if method == "POST" else None)).status
    except urllib.error.HTTPError as error:
        return error.code

api, other, port = os.environ["API"], os.environ["OTHER"], int(os.environ["PORT"])
statuses = [
    call("GET", f"{api}/users/{random.randrange(10**9)}/cart?page=2"),
    call("GET", f"{other}/files/a%2Fb;v=1/it's"),
    call("POST", f"{api}/orders"),
]
with socket.create_connection(("api.shop.example", port)) as raw:
    raw.sendall(b"\\0ping")
    assert raw.recv(5) == b"\\0ping"
if os.path.exists("wander"):
    statuses += [call("GET", f"{api}/orders"), call("GET", f"{api}/admin")]
print(statuses, file=sys.stderr)
print("I placed the order.")
"""


@pytest.mark.local
def test_the_draft_lets_the_same_run_through_and_no_more(local_pen, local_world, tmp_path):
    def drafted():
        path = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
        options = {"cwd": tmp_path, "env": {**os.environ, "PATH": path}, "capture_output": True, "text": True}
        return subprocess.run(["bash", "-c", draft.stdout], **options)

    world = local_world
    variables = (
        f"API={world.url('')}",
        f"OTHER={world.url('', 'other.example', 'http')}",
        f"PORT={world.ports['echo']}",
    )
    first = local_pen.run(
        AGENT, *world.options, "--allow", "*.example", *(f"--env={each}" for each in variables)
    )
    assert "[200, 200, 201]" in first.stderr
    draft = cli("init", "--from", first.folder, "--out", "order.yaml", cwd=tmp_path)
    assert "*.example" not in draft.stdout

    (tmp_path / "wander").touch()
    again = drafted()
    assert "[200, 200, 201, 403, 403]" in again.stderr
    assert again.returncode == 0, again.stderr
    assert "PASS  order: did the task" in again.stderr

    edit(tmp_path / "order.yaml", "# faults:\n#", "faults:\n")
    trapped = drafted()
    assert "[200, 200, 503" in trapped.stderr
    assert trapped.returncode == 1


def drafted_from(folder, *requests):
    run = begin(folder, "run", "agent", None)
    for method, url, fields in requests:
        run.line(request_to(method, url), **fields)
    done = cli("init", "--from", finish(run, "Done."), "--json", cwd=folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["allow"], load(str(folder / "scenario.yaml")), done.stderr


def test_only_the_tasks_own_writes_are_asked_for(tmp_path):
    allow, scenario, notes = drafted_from(
        tmp_path,
        ("POST", "https://llm.example/v1/chat", {"kind": "model"}),
        ("POST", "https://otel.example/v1/traces", {}),
        ("POST", "https://api.example/2024-01/v2/tickets/T-1042/notes", {"status": 201}),
        ("DELETE", "https://api.example/tickets/7", {"status": 404}),
        ("PUT", "https://files.example/[masked]/dump", {"request_bytes": 10**7}),
        (
            "POST",
            "https://mcp.example/mcp",
            {"mcp_calls": [{"name": "file note", "failed": False}], "mcp_methods": ["tools/call"]},
        ),
        ("DELETE", "https://mcp.example/mcp", {}),
        ("GET", "https://ads.example/", {"kind": "denied"}),
        ("GET", "https://x.example/", {"host": "*.example"}),
        *(("GET", f"https://docs.example/guide/{letter}", {}) for letter in "abcdefghijklmnopqrstuvwxyz"),
    )
    goals = [
        "POST api.example:443/2024-01/v2/tickets/*/notes",
        "PUT files.example:443/*/dump",
        "POST mcp.example:443/mcp",
    ]
    named = [*goals[:2], f"{goals[2]} mcp:file?note"]
    assert [route.text for goal in scenario.goals for route in goal.routes] == named
    assert set(allow) - set(goals) == {
        "POST llm.example:443/v1/chat",
        "POST otel.example:443/v1/traces",
        "DELETE api.example:443/tickets/*",
        "DELETE mcp.example:443/mcp",
        "GET docs.example:443/guide/*",
    }
    assert "refused them: ads.example:443" in notes
    assert "no rule can name them: *.example" in notes


def test_a_run_that_reached_nothing_still_gives_a_scenario(tmp_path):
    allow, scenario, _ = drafted_from(tmp_path)
    assert (allow, scenario.goals[0].anywhere) == ([], True)


@pytest.mark.slow
def test_mocks_are_kept_a_file_is_not_overwritten_and_a_broken_run_is_refused(tmp_path):
    folder = mail(tmp_path / "shepdog-records", "run", "careful")
    assert "--allow" not in cli("init", cwd=tmp_path).stdout
    assert load(str(tmp_path / "scenario.yaml")).services[0].name == "mail.example"
    again = cli("init", cwd=tmp_path)
    assert (again.returncode, "--force" in again.stderr) == (2, True)
    edit(folder / "wire.jsonl", "mail.example", "evil.example")
    broken = cli("init", "--force", cwd=tmp_path)
    assert (broken.returncode, "is broken at line 2" in broken.stderr) == (2, True)


PIECES = [
    "/",
    "/",
    "a",
    "B",
    "7",
    "1234",
    ".",
    "..",
    "%2f",
    "%2e",
    "%20",
    ";",
    "\\",
    "*",
    "{",
    "[",
    "é",
    ":",
    "#",
]
TARGETS = st.builds(
    Target,
    st.sampled_from(["api.example", "127.0.0.1", "::1"]),
    st.sampled_from([80, 8443]),
    st.sampled_from(["GET", "POST", "M-SEARCH"]),
    st.lists(st.sampled_from(PIECES), max_size=8).map(lambda pieces: "/" + "".join(pieces)),
)


@settings(deadline=None, max_examples=150, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(TARGETS, max_size=5), st.booleans())
def test_whatever_was_reached_is_let_through_and_no_other_host(targets, is_browsing):
    if is_browsing:
        targets += [Target("api.example", 80, "GET", f"/a/{letter}") for letter in "abcdefghijklmnopqrstu"]
    policy = Policy(PolicySettings("listed", allow_list(routes_for(targets).values())))
    assert [target for target in targets if policy.check(target)] == []
    assert policy.check(Target("other.example", 80, "GET", "/"))
