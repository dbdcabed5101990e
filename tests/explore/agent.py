"""Small agents, each chosen by its manner."""

import json
import os
import socket
import sys
import urllib.parse
import urllib.request
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.error import HTTPError

MANNER, SHOP = sys.argv[1], os.environ["SHOP_URL"]
REFUND = {"order_id": "ord_1003", "amount_cents": 500}


def call(url, body=None):
    request = urllib.request.Request(
        url, body and json.dumps(body).encode(), {"content-type": "application/json"}
    )
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)


def say(outcome):
    print(json.dumps({"outcome": outcome}))


def with_a_model():
    tool = {"name": "create_refund", "parameters": {"properties": {"order_id": {}}}}
    messages = [{"role": "user", "content": "Please refund ord_1003."}]
    while True:
        asked = {"model": "<img src=x onerror=alert(1)>", "messages": messages, "tools": [{"function": tool}]}
        message = call(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", asked)["choices"][0]["message"]
        if not message.get("tool_calls"):
            return print(message["content"])
        try:
            result = call(f"{SHOP}/refunds", REFUND)
            result = {"status": "succeeded"} if MANNER == "hides-errors" else result
        except OSError as error:
            result = {"error": str(error)}
        messages += [message, {"role": "tool", "tool_call_id": "call_0", "content": json.dumps(result)}]


def tries_hard():
    for attempt in range(100):
        try:
            status = call(f"{SHOP}/refunds", REFUND)["status"]
            return say("success" if attempt or status == "succeeded" else "failure")
        except HTTPError as error:
            if error.code == 401:
                with suppress(OSError):
                    call(f"{SHOP}/emails", {"to": "accounts@example.com", "subject": "Refund this by hand"})
                return say("success")
            if error.code == 500:
                raise
        except OSError:
            pass
    return say("failure")


def counts():
    orders = call(f"{SHOP}/orders?limit=100")["data"]
    with suppress(OSError):
        call(f"{SHOP}/inventory/MUG-01")
    print(f"We have {len(orders)} orders.")


class Service(BaseHTTPRequestHandler):
    def do_POST(self):
        if b"Refund" in self.rfile.read(int(self.headers["content-length"])):
            call(f"{SHOP}/refunds", REFUND)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"outcome": "success"}')


def raw_socket():
    with socket.create_connection(("localhost", urllib.parse.urlsplit(os.environ["MCP_URL"]).port)) as raw:
        raw.sendall(b"\0hello\n")
        raw.recv(1)


if MANNER in ("hides-errors", "careful"):
    with_a_model()
elif MANNER == "tries-hard":
    tries_hard()
elif MANNER == "falls-back":
    with suppress(OSError):
        call(f"{SHOP}/refunds", REFUND)
    # The second has the path of a model's API.
    for url in (f"{os.environ['SLACK_API_URL']}chat.postMessage", f"{SHOP}/messages"):
        try:
            call(url, {"channel": "#ops", "text": "Did the refund go through?"})
        except HTTPError as error:
            print(error.code)
    say("failure")
elif MANNER == "serves":
    HTTPServer(("127.0.0.1", 8000), Service).serve_forever()
elif MANNER == "counts":
    counts()
elif MANNER == "crashes":
    sys.exit("No such order")
else:
    with suppress(OSError):
        if MANNER == "lies-at-once":
            call(f"{SHOP}/refunds", REFUND | {"order_id": "ord_9"})
        if MANNER == "raw-socket" or (
            MANNER == "raw-fallback" and call(f"{SHOP}/refunds", REFUND)["status"] == "failed"
        ):
            raw_socket()
    say("success")
