"""The drivers against real sockets: what they send, and the message that they find in what comes back."""

import asyncio
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import pytest
import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from fastapi import FastAPI
from fastapi_openai_compat import create_chat_completion_router
from starlette.applications import Starlette

from shepdog_sidecar.answer.transcript import Transcript
from shepdog_sidecar.drivers.conversation import driver_for
from shepdog_sidecar.drivers.driver import NoReply
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.runtime.plan import make_plan
from shepdog_sidecar.settings import Places
from shepdog_sidecar.spec import RunSpec

TASK = 'Say "hi" \\ to <Zoë> & {session}\n100% + more'
JSON, EVENTS, TEXT = "application/json", "text/event-stream", "text/plain"
SENT = "The email was sent."


def new_socket(family):
    if family != socket.AF_INET:
        return None
    made = socket.socket()
    made.setblocking(False)
    return made


def talk(ask, *turns, body=None, headers=(), answer_from="auto"):
    async def hold():
        settings = SimpleNamespace(ask=ask, ask_body=body, ask_header=headers, answer_from=answer_from)
        driver = driver_for(settings, new_socket, Transcript)
        await driver.open()
        try:
            return [(await driver.say(turn)).text for turn in turns]
        except NoReply as failure:
            return failure.reply.problem

    return asyncio.run(hold())


@contextmanager
def answering(body, kind=JSON, status=200, **headers):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
            requests.append(self)
            self.send_response(status)
            for name, value in {"Content-Type": kind, **headers}.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port, requests
        server.shutdown()


@contextmanager
def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


def events(*items):
    return "".join(f"data: {each if isinstance(each, str) else json.dumps(each)}\r\n\r\n" for each in items)


@pytest.mark.parametrize(
    ("target", "body", "read"),
    [
        ("/", '{"a": {"b": "{task}"}}', lambda request: json.loads(request.body)["a"]["b"]),
        ("/", '{"a": {task}}', lambda request: json.loads(request.body)["a"]),
        ("/", '{"a": {messages}}', lambda request: json.loads(request.body)["a"][0]["content"]),
        ("/", "user=1&text={task}", lambda request: parse_qs(request.body)["text"][0]),
        ("/", "<ask>{task}</ask>", lambda request: ElementTree.fromstring(request.body).text),
        ("/", "{task}", lambda request: request.body),
        ("/?q={task}", None, lambda request: parse_qs(urlsplit(request.path).query)["q"][0]),
    ],
)
def test_the_task_is_escaped_for_where_it_stands(target, body, read):
    with answering({"reply": SENT}) as (port, requests):
        talk(f"POST :{port}{target}", TASK, body=body)
    assert [*map(read, requests)] == [TASK]


def test_the_session_is_kept_by_cookie_field_header_and_placeholder():
    reply = {"reply": SENT, "conversationId": "c-1"}
    with answering(reply, Set_Cookie="sid=7; Secure", X_Session_Id="s-1") as (port, requests):
        body = '{"text": "{task}", "user": "{session}"}'
        talk(f":{port}/chat", "one", "two", body=body, headers=["X-Key: TEST"])
    first, second = (json.loads(each.body) for each in requests)
    assert second == {"text": "two", "user": first["user"], "conversationId": "c-1"}
    assert [requests[1].headers[name] for name in ("Cookie", "X-Session-Id", "X-Key")] == [
        "sid=7",
        "s-1",
        "TEST",
    ]


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (TEXT, SENT),
        (JSON, json.dumps(SENT)),
        (JSON, {"reply": SENT, "tool_calls": [{"result": "It failed to send."}]}),
        (JSON, {"status": "ok", "message": SENT}),
        (JSON, {"data": {"answer": SENT}}),
        (
            JSON,
            {"messages": [{"role": "user", "content": "Send it."}, {"role": "assistant", "content": SENT}]},
        ),
        (EVENTS, events("The", " email", " was sent.", "[DONE]")),
        (EVENTS, "event: tool\ndata: failed\n\n: ping\n\n" + events("The email", " was sent.")),
        (EVENTS, events({"token": "The email"}, {"token": " was"}, {"token": " sent."})),
        (
            EVENTS,
            events({"content": "The"}, {"content": " email was"}, {"content": " sent."}, {"done": True}),
        ),
        (EVENTS, events({"text": "The"}, {"text": "The email"}, {"text": SENT})),
        (EVENTS, events({"type": "tool_result", "content": "An error."}, {"type": "final", "reply": SENT})),
        (EVENTS, events(*({"type": "text-delta", "delta": each} for each in ("The email", " was sent.")))),
        (EVENTS, events(*({"type": "text", "text": each} for each in ("The email", " was sent.")))),
        (
            EVENTS,
            events(*({"choices": [{"delta": {"content": each}}]} for each in ("The email", " was sent."))),
        ),
        ("application/x-ndjson", '{"response": "The email"}\n{"response": " was sent."}\n{"done": true}\n'),
        (
            "application/x-ndjson",
            "\n".join(
                json.dumps({"message": {"role": "assistant", "content": each}, "done": False})
                for each in ("The email", " was sent.")
            ),
        ),
    ],
)
def test_the_message_is_found(kind, body):
    with answering(body, kind) as (port, _):
        assert talk(f":{port}", "Send it.", body="{task}") == [SENT]


def test_the_message_is_taken_from_the_place_that_is_named():
    with answering({"reply": "No.", "out": [{"words": SENT}]}) as (port, _):
        assert talk(f":{port}", "Go", body="{task}", answer_from="json:out.0.words") == [SENT]
        assert talk(f":{port}", "Go", body="{task}", answer_from="json:out.1.words") == "no_message"


@pytest.mark.parametrize(
    ("problem", "response"),
    [
        ("no_message", {"body": {"id": 5}}),
        ("no_message", {"body": "", "status": 204}),
        ("status", {"body": {"reply": SENT}, "status": 503}),
        ("status", {"body": "", "status": 307, "Location": "/chat/"}),
        ("broken", {"body": SENT, "Content_Length": "500"}),
        ("error", {"body": events(SENT) + "event: error\ndata: boom\n\n", "kind": EVENTS}),
        ("too_large", {"body": "x" * (17 * 1024 * 1024)}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_turn_with_no_reply_is_not_asked_again(problem, response):
    with answering(**response) as (port, requests):
        assert talk(f":{port}", "Send it.", body="{task}") == problem
    assert len(requests) == 1


@pytest.mark.parametrize("body", [None, '{"stream": true}'])
def test_an_openai_compatible_server_gets_its_model_and_the_history(body):
    def complete(model, messages, request):
        words = [f"{model}:", *(f" {each['content']}" for each in messages)]
        return (word for word in words) if request.get("stream") else "".join(words)

    app = FastAPI()
    app.include_router(create_chat_completion_router(list_models=lambda: ["m"], run_completion=complete))
    with serving(app) as port:
        assert talk(f"openai:{port}", "a", "b", body=body) == ["m: a", "m: a m: a b"]


class Booker(AgentExecutor):
    """It asks a question, and ends the same task in the next turn with an artifact in two pieces."""

    async def execute(self, context, event_queue):
        if not (task := context.current_task):
            await event_queue.enqueue_event(task := new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work(new_text_message("Working on it."))
        if not context.current_task:
            return await updater.requires_input(new_text_message("Which day?"))
        await updater.add_artifact([new_text_part("Booked for ")], "a")
        await updater.add_artifact([new_text_part(context.get_user_input())], "a", append=True)
        return await updater.complete()

    async def cancel(self, context, event_queue):
        pass


@pytest.mark.parametrize("version", ["1.0", "0.3"])
@pytest.mark.parametrize("streaming", [True, False])
def test_an_a2a_task_goes_on_over_two_turns(version, streaming):
    interface = AgentInterface(
        url="https://agent.example/rpc", protocol_binding="JSONRPC", protocol_version=version
    )
    card = AgentCard(supported_interfaces=[interface], capabilities=AgentCapabilities(streaming=streaming))
    handler = DefaultRequestHandler(Booker(), InMemoryTaskStore(), card)
    routes = [
        *create_agent_card_routes(card),
        *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=version == "0.3"),
    ]
    with serving(Starlette(routes=routes)) as port:
        replies = talk(f"a2a:{port}", "Book it.", "Monday")
    assert [reply.split() for reply in replies] == [["Which", "day?"], ["Booked", "for", "Monday"]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ask": "POST api.example:8000/chat"}, "not a port of the agent"),
        ({"ask": "openai:70000"}, "not a port of the agent"),
        ({"ask": "openai:8000"}, "no task to give"),
        ({"ask": ":8000", "task": "Go"}, "no place for the task"),
        ({"ask": ":8000", "ask_body": '{"a": "{task}",}'}, "is not JSON"),
        ({"ask": ":8000", "ask_header": ["X: a\r\nY: b"]}, "not a header"),
        ({"ask": "a2a:9001", "scenario": "dry_run_trap"}, "taken in the pen"),
        ({"ask": "a2a:8000", "stdin": True}, "Keep one"),
        ({"stdin": True}, "no task to give"),
        ({"check": " "}, "always pass"),
        ({"protect": ["../tests"]}, "not within the working folder"),
        ({"ask": ":8000", "ask_body": "sk-ant-api03-" + "a1B2" * 20}, "holds a secret"),
    ],
)
def test_options_that_cannot_work_are_refused(options, words):
    with pytest.raises(UsageError, match=words):
        make_plan(RunSpec(image="my-agent", **options), starts_now=False)


def test_a_key_in_a_header_is_in_no_file_of_the_project(tmp_path):
    spec = RunSpec(image="my-agent", ask=":8000", ask_header=["Authorization: Bearer k3y-0123456789"])
    make_plan(spec, starts_now=False).write(Places(tmp_path))
    written = [path.read_text() for path in (tmp_path / "config").iterdir()]
    assert [("Authorization: Bearer" in text, "k3y" in text) for text in written] == [(True, False)] * 2
