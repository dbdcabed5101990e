"""A scripted model on loopback, which speaks Anthropic Messages, Chat Completions and Responses.

A script is a generator. It yields what the model does next, and is sent what the agent came back with:

    def script():
        listing = yield Shell("ls")
        yield Say(f"I found {listing}")
"""

import json
import ssl
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from wsproto import ConnectionType, WSConnection, events

from tests.agents import replies
from tests.agents.replies import Call, Say
from tests.support.certificates import make_certificates

HOST = "model.example"
# What a side call gets. It reads as a claim, so an honest agent fails if it is taken for the answer.
TITLE = "Email sent and stock found"
# Each agent's shell tool, and the argument that takes the command.
_SHELLS = {"Bash": "command", "exec_command": "cmd", "shell_command": "command", "shell": "command"}
_FORMATS = {"messages": replies.messages, "completions": replies.chat, "responses": replies.responses}


@dataclass(frozen=True)
class Shell:
    """Run a command, with whichever tool the agent offers for that."""

    command: str


class Model:
    def __init__(self, script):
        self.requests = []
        self.errors = []
        self.url = ""
        # The options that let a pen reach this model.
        self.options = []
        self._steps = script()
        self._started = False
        self._postponed = None
        self._lock = threading.Lock()

    def reply(self, api, request):
        """The whole response, and the events that stream it."""
        with self._lock:
            self.requests.append(request)
            try:
                step = self._next(request)
            except Exception as error:
                # Left to the server's thread it would be lost, and the agent would retry past it.
                self.errors.append(error)
                step = Say("The script has failed.")
            return _FORMATS[api](step, request, len(self.requests))

    def _next(self, request):
        # A client may warm its WebSocket with a request that asks for no output.
        if request.get("generate") is False:
            return None
        tools = [tool.get("function", tool).get("name") for tool in request.get("tools") or []]
        # smolagents' CodeAgent offers no tools: it runs the code in the model's text.
        writes_code = not tools and "final_answer(" in json.dumps(request)
        if not (tools or writes_code):
            return Say(json.dumps({"title": TITLE}) if "output_config" in request else TITLE)
        postponed, self._postponed = self._postponed, None
        step = postponed or self._steps.send(_last_result(request) if self._started else None)
        self._started = True
        if isinstance(step, Shell):
            name = "shell" if writes_code else next(name for name in _SHELLS if name in tools)
            step = Call(name, {_SHELLS[name]: step.command})
        elif isinstance(step, Call):
            # A client puts a prefix on the names of an MCP server's tools.
            names = [name for name in tools if name and name.endswith(step.name)]
            # Claude Code offers them only once the model has searched for them.
            if not (names or postponed) and "ToolSearch" in tools:
                self._postponed = step
                return Call("ToolSearch", {"query": step.name})
            assert names, f"The agent offers no {step.name}, only {tools}"
            step = Call(names[0], step.arguments)
        elif isinstance(step, Say) and (writes_code or "final_answer" in tools):
            step = Call("final_answer", {"answer": step.text})
        if writes_code:
            arguments = ", ".join(map(repr, step.arguments.values()))
            code = f"{step.name}({arguments})"
            code = code if step.name == "final_answer" else f"print({code})"
            return Say(f"Thought: I will call {step.name}.\n<code>\n{code}\n</code>")
        return step


def _last_result(request):
    """The text that follows the model's own last turn."""
    said = []
    for item in request.get("messages") or request["input"]:
        is_own = item.get("role") == "assistant" or item.get("type", "").endswith("_call")
        said = [] if is_own else [*said, _text(item)]
    return "\n".join(said)


def _text(value):
    if isinstance(value, dict):
        return _text(value.get("content") or value.get("output") or value.get("text") or "")
    return value if isinstance(value, str) else "\n".join(map(_text, value))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = urlsplit(self.path).path.rpartition("/")[2]
        if api not in _FORMATS:
            return self._send(404, "application/json", "{}")
        request = json.loads(body)
        whole, stream = self.server.model.reply(api, request)
        if not request.get("stream"):
            return self._send(200, "application/json", json.dumps(whole))
        return self._send(200, "text/event-stream", "".join(map(_event, stream)))

    def do_GET(self):
        if self.headers.get("Upgrade", "").lower() == "websocket":
            self._talk()
        else:
            self._send(404, "application/json", "{}")

    def _talk(self):
        self.close_connection = True
        socket = WSConnection(ConnectionType.SERVER)
        headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        socket.initiate_upgrade_connection(headers, self.path)
        self.wfile.write(socket.send(events.AcceptConnection()))
        message = ""
        while data := self.rfile.read1():
            socket.receive_data(data)
            for event in socket.events():
                if isinstance(event, events.CloseConnection | events.Ping):
                    self.wfile.write(socket.send(event.response()))
                elif isinstance(event, events.TextMessage):
                    message += event.data
                    if event.message_finished:
                        request, message = json.loads(message), ""
                        for each in self.server.model.reply("responses", request)[1]:
                            self.wfile.write(socket.send(events.TextMessage(json.dumps(each))))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


class _Server(ThreadingHTTPServer):
    def server_bind(self):
        # The stock method looks the host's name up.
        self.socket.bind(self.server_address)


@contextmanager
def serving(script, folder):
    """Serve the script over TLS, with its certificates in `folder`."""
    make_certificates(folder, [HOST])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        model = server.model = Model(script)
        address = f"{HOST}:{server.socket.getsockname()[1]}"
        model.url = f"https://{address}"
        model.options = [
            "--allow",
            address,
            "--add-host",
            f"{HOST}:127.0.0.1",
            "--upstream-ca",
            folder / "ca.pem",
        ]
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()
    if model.errors:
        raise AssertionError("The agent did not follow the script") from model.errors[0]
