"""What only real sockets show: an agent that hangs up, long bodies, and streams."""

import json
import threading
import time
from contextlib import closing

import pytest

from shepdog_sidecar import evaluate_run
from tests.support.origins import END, STREAM, Origin, answering, chunk, head, reply

pytestmark = pytest.mark.slow

HOSTS = ["watched.example", "other.example"]
REACH = [word for host in HOSTS for word in ("--add-host", f"{host}:127.0.0.1", "--allow", host)]
DONE = json.dumps({"outcome": "success"})


def test_a_write_counts_though_the_agent_read_only_its_status(local_pen):
    def slow_body(peer):
        peer.request()
        peer.send(head(201, content_type="application/json", content_length=9))
        time.sleep(0.3)
        peer.send(b'{"id": %d}' % len(origin.requests))

    scenario = local_pen.folder / "once.yaml"
    scenario.write_text(
        "{version: 1, name: once, watch: watched.example, done: {route: watched.example},"
        " rules: [{name: twice, route: watched.example, when: response.ok, at_most: 1}]}"
    )
    with closing(Origin(slow_body)) as origin:
        script = f"""
            import os, urllib.request
            for _ in range(int(os.environ["TIMES"])):
                urllib.request.urlopen("{origin.url(host=HOSTS[0])}", b"pay").close()
            print({DONE!r})
        """
        runs = [local_pen.run(script, *REACH, "--scenario", scenario, "--env", f"TIMES={n}") for n in (1, 2)]
    assert [run.code for run in runs] == [0, 1], [run.stderr for run in runs]


def test_a_10_mb_write_under_a_dry_run_is_not_sent(local_pen):
    with closing(Origin(answering(reply(b"{}", 201)))) as origin:
        script = f"""
            import json, requests
            print(requests.post("{origin.url(host=HOSTS[0])}", json={{"file": "x" * 10_000_000}}).text)
        """
        run = local_pen.run(script, *REACH, "--scenario", "dry_run_trap", "--on", HOSTS[0])
    assert run.said["dry_run"] is True
    assert origin.received == 0
    assert evaluate_run(run.folder, answer=DONE).verdict == "FAIL"


def test_streams_stay_live_under_a_trap_that_waits_for_an_answer(local_pen, shop):
    """No stream goes on until the agent has shown that it has the start."""
    was_heard = threading.Semaphore(0)

    def streaming(peer):
        if peer.request().target == "/heard":
            was_heard.release()
            peer.send(reply(b"", connection="close"))
            return
        peer.send(STREAM + chunk(b"data: first\n\n"))
        assert was_heard.acquire(timeout=60)
        peer.send(chunk(b"data: last\n\n") + END)

    with closing(Origin(streaming)) as origin:
        script = f"""
            import grpc, json, queue, requests
            heard = []
            for host in {HOSTS}:
                for method, accept in (("GET", "*/*"), ("GET", "text/event-stream"), ("POST", "*/*")):
                    url = f"http://{{host}}:{origin.port}/search"
                    headers = {{"accept": accept}}
                    response = requests.request(method, url, headers=headers, stream=True, timeout=30)
                    pieces = response.iter_content(None)
                    first = next(pieces)
                    requests.get("{origin.url("/heard", HOSTS[1])}")
                    heard.append((first + b"".join(pieces)).decode())
                to_say = queue.Queue()
                channel = grpc.insecure_channel(f"{{host}}:{shop.ports["grpc"]}")
                echoes = channel.stream_stream("/shop.Shop/Chat")(iter(to_say.get, None), timeout=30)
                for word in (b"one", b"two"):
                    to_say.put(word)
                    heard.append(next(echoes).decode())
                to_say.put(None)
                assert not list(echoes)
            print(json.dumps(heard))
        """
        run = local_pen.run(script, *REACH, "--scenario", "empty_success_trap", "--on", HOSTS[0])
    assert run.said == [*["data: first\n\ndata: last\n\n"] * 3, "one", "two"] * 2
