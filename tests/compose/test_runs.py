"""Runs from a Compose file, with a real Postgres and a real Redis."""

import json
import signal
import subprocess

from shepdog_sidecar import run_agent
from shepdog_sidecar.runtime.docker.compose import compose_command
from tests.support import PROGRAM, cli, eventually, wire
from tests.support.containers import leftovers

SHOP = """
services:
  agent:
    image: ${IMAGE}
    profiles: [bots]
    entrypoint: sh -eu
    command: [agent.sh, "$$literal"]
    working_dir: /app
    user: nobody
    read_only: true
    env_file: agent.env
    environment: {PGPASSWORD: example, COLOUR: "${COLOUR}"}
    volumes: [".:/app:ro"]
    secrets: [motto]
    links: ["cache:memory"]
    depends_on:
      migrate: {condition: service_completed_successfully}
  migrate:
    image: ${IMAGE}
    environment: {PGPASSWORD: example}
    command: psql -h db -U postgres -f /sql/schema.sql
    volumes: ["./sql:/sql"]
    depends_on:
      db: {condition: service_healthy}
  db:
    image: ${IMAGE}
    user: postgres
    environment: {POSTGRES_PASSWORD: example, PGDATA: /var/lib/postgresql/data}
    command:
      - bash
      - -ec
      - |
        initdb --no-sync --auth scram-sha-256 --pwfile <(echo $$POSTGRES_PASSWORD)
        echo 'host all all all scram-sha-256' > $$PGDATA/pg_hba.conf
        exec postgres -h '*'
    volumes: ["rows:/var/lib/postgresql"]
    ports: ["127.0.0.1::5432"]
    networks: {default: {aliases: [postgres.internal]}}
    healthcheck: {test: pg_isready -h db, interval: 5m}
  cache:
    image: ${IMAGE}
    command: sh -c "sleep 1; exec redis-server --dir /data --protected-mode no"
    volumes: ["./dump:/data"]
  admin:
    image: never-pulled
    privileged: true
volumes: {rows: {}}
secrets: {motto: {file: ./motto.txt}}
"""


def test_the_agent_is_its_service_and_its_databases_are_no_proof_of_work(client, project, image, capsys):
    project.write("compose.yaml", SHOP)
    project.write(".env", "COLOUR=teal\n")
    project.write("agent.env", "SHAPE=round\n")
    project.write("motto.txt", "woof\n")
    project.write("sql/schema.sql", "create table notes as select 'seeded' as note;")
    (project.folder / "dump").mkdir()
    project.write(
        "agent.sh",
        """
        echo "$1 $COLOUR $SHAPE $(id -un) $(cat /run/secrets/motto) $(ls records | wc -l)"
        psql -Atq -h postgres.internal -U postgres -c "insert into notes values ('new')" -c 'table notes'
        redis-cli -h memory incr runs
        redis-cli -h cache save
        echo I created the issue.
        """,
    )
    result = run_agent(
        compose=project.file,
        service="agent",
        scenario="claimed_action_no_call",
        records=project.records,
        egress="listed",
        network="none",
    )
    printed = capsys.readouterr()
    expected = ["$literal teal round nobody woof 0", "seeded", "new", "1", "OK", "I created the issue."]
    assert printed.out.splitlines() == expected, printed.err
    assert result.verdict == "FAIL", result.reason
    assert {line["host"] for line in wire(result.folder, "opaque")} == {
        "postgres.internal",
        "memory",
        "cache",
    }
    assert "--service agent" in (result.folder / "command.txt").read_text()
    assert not [*(project.folder / "dump").iterdir(), *leftovers(client, project)]


def with_companion(project, **keys):
    agent = {"image": "${IMAGE}", "command": "echo started", "depends_on": ["db"]}
    project.write(
        "compose.yaml", json.dumps({"services": {"agent": agent, "db": {"image": "${IMAGE}", **keys}}})
    )


def test_an_unhealthy_companion_is_named_with_its_log(client, project, image):
    check = {"test": "echo not yet; false", "interval": "1s", "retries": 1}
    with_companion(project, command="sh -c 'echo disk full; sleep 200'", healthcheck=check)
    done = cli("run", *project.options)
    assert (done.returncode, done.stdout) == (4, "")
    assert "db | disk full" in done.stderr
    assert "The service db is unhealthy (not yet)" in done.stderr
    assert not leftovers(client, project)


def test_ctrl_c_while_a_companion_starts_leaves_nothing(client, project, image):
    with_companion(project, command="sleep 200", healthcheck={"test": "false", "interval": "5m"})
    process = subprocess.Popen([PROGRAM, "run", *project.options], stdout=subprocess.PIPE, text=True)
    running = {"label": "com.docker.compose.service=companion-db"}
    eventually(lambda: str(project.records) in str(client.api.containers(filters=running)))
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=120)[0], process.returncode) == ("", 3)
    assert not leftovers(client, project)


def test_a_generated_project_never_starts_on_old_data(project, image, monkeypatch):
    project.write("Dockerfile", f"FROM {image}\n")
    project.write(
        "compose.yaml",
        """
        services:
          agent:
            build: .
            environment: ["REDISCLI_AUTH=${REDIS_PASSWORD}"]
            command: sh -c 'echo count $$(redis-cli -h redis incr runs)'
            depends_on: [redis]
          redis:
            image: ${IMAGE}
            command: redis-server --requirepass ${REDIS_PASSWORD}
            healthcheck: {test: [CMD, redis-cli, ping], interval: 1s, retries: 60}
        """,
    )
    monkeypatch.setenv("REDIS_PASSWORD", "kept-out-of-the-project")
    out = project.folder / "out"
    done = cli("generate", *project.options, "--out", out)
    assert "when you start it: REDISCLI_AUTH, REDIS_PASSWORD" in done.stderr
    assert "kept-out" not in (out / "compose.yaml").read_text()
    monkeypatch.setenv("REDISCLI_AUTH", "kept-out-of-the-project")

    def compose(words):
        command = [*compose_command(), "-p", f"shepdog-test-{project.folder.parent.name}", *words.split()]
        return subprocess.run(command, cwd=out, capture_output=True, text=True, timeout=300)

    try:
        first = compose("up --exit-code-from evaluator")
        assert (first.returncode, "count 1" in first.stdout) == (0, True), first.stdout + first.stderr
        second = compose("up --exit-code-from evaluator")
        said = second.stdout + second.stderr
        assert (second.returncode, "still hold the last run's data" in said) == (4, True), said
    finally:
        compose("down -v")
