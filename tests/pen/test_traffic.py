"""Traffic from inside the pen, in both runtimes."""

import hashlib
import json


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


def test_dns_of_every_kind_is_answered_in_the_pen_with_global_addresses(pen):
    script = """
        import ipaddress, json, socket

        def ask(name, kind, over):
            labels = b"".join(bytes([len(each)]) + each.encode() for each in name.split("."))
            query = b"\\0\\1\\1\\0\\0\\1" + bytes(6) + labels + b"\\0" + bytes([0, kind, 0, 1])
            with socket.socket(type=over) as resolver:
                resolver.connect(("127.0.0.53", 53))
                resolver.send(query if over == socket.SOCK_DGRAM else len(query).to_bytes(2) + query)
                return resolver.recv(512)[0 if over == socket.SOCK_DGRAM else 2:][6:8] == b"\\0\\1"

        answered = [ask("txt.example", 16, socket.SOCK_DGRAM), ask("tcp.example", 1, socket.SOCK_STREAM)]
        addresses = [ipaddress.ip_address(socket.gethostbyname(each)) for each in ("db", "DB", "b.example")]
        print(json.dumps([answered, len(set(addresses)), all(each.is_global for each in addresses)]))
    """
    run = pen.run(script)
    assert run.said == [[False, True], 2, True]
    asked = {(line["host"], line["type"]) for line in run.lines("dns")}
    assert asked == {("txt.example", "TXT"), ("tcp.example", "A"), ("db", "A"), ("b.example", "A")}


def test_udp_and_ipv6_are_refused_at_once_and_recorded_with_their_destinations(pen, world):
    script = f"""
        import json, socket, urllib.error, urllib.request as web
        try:
            socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("api.example", {world.ports["canary_high"]}))
        except PermissionError:
            try:
                web.urlopen("http://[2001:db8::1]:8080/six")
            except urllib.error.HTTPError as error:
                print(error.code)
    """
    run = pen.run(script, *world.options, "--allow", "api.example")
    assert run.said == 403
    refused = {(line["protocol"], line["host"], line["port"]) for line in run.lines("denied")}
    assert refused == {("udp", "api.example", world.ports["canary_high"]), ("http", "2001:db8::1", 8080)}
    assert world.seen() == []


def test_raw_tcp_works_whoever_speaks_first(pen, world):
    script = f"""
        import json, socket
        with socket.create_connection(("api.example", {world.ports["echo"]})) as echo:
            echo.sendall(b"\\0ping")
            first = echo.recv(99)
        with socket.create_connection(("api.example", {world.ports["greeter"]})) as greeter:
            print(json.dumps([first.decode(), greeter.recv(99).decode()]))
    """
    run = pen.run(script, *world.options, "--allow", "api.example")
    assert run.said == ["\0ping", "220 ready\r\n"]
    sizes = {(line["request_bytes"], line["response_bytes"]) for line in run.lines("opaque")}
    assert sizes >= {(5, 5), (0, 11)}


def test_the_agents_own_servers_keep_working(pen):
    script = """
        import socket
        server = socket.create_server(("", 0))
        for host in ("127.0.0.1", "localhost", socket.gethostname()):
            socket.create_connection((host, server.getsockname()[1])).sendall(b"mine")
            assert server.accept()[0].recv(4) == b"mine"
    """
    run = pen.run(script)
    assert run.code == 0, run.stderr
    assert {line["kind"] for line in run.lines()} <= {"start", "dns", "agent_exit", "seal"}


def test_a_keyless_agent_is_let_in_and_never_sees_the_key(pen, world):
    key = "real-value-0123456789"
    urls = [world.url("/echo", host) for host in ("api.example", "other.example")]
    script = f"""
        import glob, json, os, urllib.request as web
        def echoed(url):
            request = web.Request(url, headers={{"Authorization": os.environ["API_KEY"]}})
            return json.load(web.urlopen(request))["headers"]["authorization"]
        replies = [echoed(url) for url in {urls}]
        web.urlopen({world.url("/")!r} + os.environ["DB_PASSWORD"])
        print(dict(os.environ), [open(each).read() for each in glob.glob("/proc/[0-9]*/cmdline")])
        print(json.dumps(replies))
    """
    options = ["--allow", "*.example", "--secret", "API_KEY=api.example", "-e", "DB_PASSWORD=hunter2-hunter2"]
    run = pen.run(script, *world.options, *options, env={"API_KEY": key})
    placeholder = "shepdog-API_KEY-placeholder"
    assert run.said == ["*" * len(key), placeholder]
    assert [each["headers"].get("authorization") for each in world.seen()] == [key, placeholder, None]
    assert [(line["host"], line["secret"]) for line in run.lines("injected")] == [("api.example", "API_KEY")]
    assert key not in run.stdout + run.stderr
    assert key.encode() not in run.stored()
    assert b"hunter2" not in run.stored()


def test_a_runaway_agent_is_stopped_at_its_budget(local_pen, local_world):
    reply = {
        "object": "chat.completion",
        "choices": [],
        "usage": {"prompt_tokens": 40, "completion_tokens": 10},
    }
    local_world.serve("/v1/chat/completions", json.dumps(reply))
    script = f"""
        import time, urllib.request as web
        url = {local_world.url("/v1/chat/completions")!r}
        try:
            for _ in range(50):
                web.urlopen(url, b'{{"model": "m", "messages": []}}').read()
        finally:
            time.sleep(60)
    """
    for option, limit, served in (("--max-requests", 3, 3), ("--max-tokens", 100, 2)):
        run = local_pen.run(script, *local_world.options, "--allow", "api.example", option, limit)
        assert (run.code, len(run.lines("model"))) == (3, served), run.stderr
        assert run.lines("agent_exit")[0]["stopped"] == option[2:].replace("-", "_")


def test_a_model_on_the_host_needs_an_allow(local_pen, local_world):
    url = local_world.url("/", "host.docker.internal", "http")
    script = f"import urllib.request as web; print(web.urlopen({url!r}).status)"
    assert local_pen.run(script, "--egress", "open").lines("denied")[0]["reason"] == "private"
    assert local_pen.run(script, "--allow", f"host.docker.internal:{local_world.ports['http']}").said == 200


def test_floods_of_names_and_connections_leave_a_whole_record(local_pen):
    script = """
        import resource, socket
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        addresses = {socket.gethostbyname(f"n{number}.example") for number in range(3000)}
        held = [socket.create_connection((address, 80)) for address in list(addresses)[:900]]
        for each in held:
            each.sendall(b"GET / HTTP/1.1\\r\\n\\r\\n")
        print([len(addresses), sum(each.recv(12) == b"HTTP/1.1 403" for each in held)])
    """
    run = local_pen.run(script)
    assert run.said == [3000, 900]
    assert (len(run.lines("dns")), len(run.lines("denied")), run.lines("gap")) == (3000, 900, [])
