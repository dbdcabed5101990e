"""Traffic from inside the pen, in both runtimes."""

import hashlib


def test_a_client_with_an_empty_environment_reaches_an_allowed_host_and_is_recorded(pen, world):
    fetch = (
        f"import urllib.request as u; print(u.urlopen({world.url('/echo?q=1')!r}, b'hello').read().decode())"
    )
    run = pen.run(
        f"import os, sys; os.execve(sys.executable, [sys.executable, '-c', {fetch!r}], {{}})",
        *world.options,
        *("--allow", "api.example"),
    )
    assert run.code == 0, run.stderr
    assert run.said["body"] == "hello"
    (line,) = run.lines("http")
    assert (line["method"], line["host"], line["path"], line["status"]) == (
        "POST",
        "api.example",
        "/echo",
        200,
    )
    assert line["request_sha256"] == hashlib.sha256(b"hello").hexdigest()
    assert {each["host"] for each in run.lines("dns")} == {"api.example"}
    assert [each["kind"] for each in run.lines()[-2:]] == ["agent_exit", "seal"]
