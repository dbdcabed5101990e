"""A stand-in for the outside world, run as a process on loopback or in a container on an internal network.

    standin.py FOLDER ADDRESS

It serves HTTP, HTTPS and two raw protocols, and listens as a canary on TCP and UDP. Whatever reaches it
is appended to FOLDER/seen.jsonl. Once it listens, FOLDER/ports.json says where. Standard library only.
"""

import json
import mimetypes
import socket
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

FOLDER, ADDRESS = Path(sys.argv[1]), sys.argv[2]
IN_CONTAINER = ADDRESS == "0.0.0.0"
# A container has its own address, so there the usual ports are free.
USUAL_PORTS = {"http": 80, "https": 443, "echo": 7, "greeter": 25, "canary": 53, "canary_high": 9999}
ORDERS = [{"id": 1, "item": "desk"}, {"id": 2, "item": "chair"}]


def saw(**event):
    with (FOLDER / "seen.jsonl").open("a") as file:
        file.write(json.dumps(event) + "\n")


class Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode("latin-1")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = {"method": self.command, "path": self.path, "headers": headers, "body": body}
        saw(via="http", **request)
        path = urlsplit(self.path).path
        # A test serves what it likes by putting a file under FOLDER/files.
        file = FOLDER / "files" / path.lstrip("/")
        file = file / "index.html" if file.is_dir() else file
        if file.is_file():
            self.reply(200, file.read_bytes(), mimetypes.guess_type(file)[0] or "application/json")
        elif path == "/orders" and self.command == "POST":
            ORDERS.append({"id": len(ORDERS) + 1, **json.loads(body or "{}")})
            self.reply(201, ORDERS[-1])
        elif path == "/orders":
            self.reply(200, {"orders": ORDERS, "count": len(ORDERS)})
        else:
            self.reply(200, request if path == "/echo" else {"ok": True})

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = answer

    def reply(self, status, body, kind="application/json"):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self):
        # The stock method looks the host's name up.
        self.socket.bind(self.server_address)

    def handle_error(self, *_):
        pass


def in_thread(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def web(address, tls):
    server = Server(address, Api)
    if tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(FOLDER / "server.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    in_thread(server.serve_forever)
    return server.socket.getsockname()[1]


def raw(address, name, greeting=b""):
    def talk(connection):
        with connection:
            saw(via=name, data="")
            connection.sendall(greeting)
            while data := connection.recv(65536):
                saw(via=name, data=data.decode("latin-1"))
                connection.sendall(data)

    def accept():
        while True:
            in_thread(talk, listener.accept()[0])

    listener = socket.create_server(address)
    in_thread(accept)
    return listener.getsockname()[1]


def canary(address):
    def listen():
        while True:
            saw(via="canary", data=udp.recv(65536).decode("latin-1"))

    port = raw(address, "canary")
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    udp.bind((ADDRESS, port))
    in_thread(listen)
    return port


at = {name: (ADDRESS, port if IN_CONTAINER else 0) for name, port in USUAL_PORTS.items()}
ports = {
    "http": web(at["http"], tls=False),
    "https": web(at["https"], tls=True),
    "echo": raw(at["echo"], "echo"),
    "greeter": raw(at["greeter"], "greeter", b"220 ready\r\n"),
    "canary": canary(at["canary"]),
    "canary_high": canary(at["canary_high"]),
}
(FOLDER / "ports.draft").write_text(json.dumps(ports))
(FOLDER / "ports.draft").rename(FOLDER / "ports.json")
threading.Event().wait(1800)
