"""Well-behaved services and a scripted model on loopback, for agents to work against."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import uvicorn
from starlette.types import ASGIApp

from . import catalog, helpdesk, model, shop, slack, stripe
from .store import Json, Store

# The variable that holds each service's address, the path that ends it, and the service.
SERVICES = [
    ("SHOP_URL", "/v1", shop.build),
    ("GRAPHQL_URL", "/graphql", catalog.build),
    ("MCP_URL", "/mcp", helpdesk.build),
    ("SLACK_API_URL", "/api/", slack.build),
    ("STRIPE_API_BASE", "", stripe.build),
]
DUMMY_KEYS = {"OPENAI_API_KEY": "dummy", "SLACK_BOT_TOKEN": "xoxb-dummy", "STRIPE_API_KEY": "sk_test_dummy"}


@dataclass
class World:
    env: dict[str, str]
    service_ports: list[int]
    model_port: int
    store: Store
    _services: ExitStack

    @property
    def ledger(self) -> list[Json]:
        """Every write that a service carried out, oldest first."""
        return self.store.ledger

    def reset(self) -> None:
        """Restore the starting data and empty the ledger."""
        self.store.reset()

    def stop_services(self) -> None:
        """Close every service's port. The model keeps running."""
        self._services.close()


@contextmanager
def listening(app: ASGIApp) -> Iterator[int]:
    """Serve an app on a free loopback port, and yield the port."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            deadline = time.monotonic() + 60
            while not server.started:
                if not thread.is_alive() or time.monotonic() > deadline:
                    raise RuntimeError(f"{app!r} did not start")
                time.sleep(0.02)
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join(10)


@contextmanager
def serving() -> Iterator[World]:
    """Start every service, each on its own port, and the model."""
    store = Store()
    with listening(model.build()) as model_port, ExitStack() as services:
        env = {**DUMMY_KEYS, "OPENAI_BASE_URL": f"http://localhost:{model_port}/v1"}
        ports = []
        for variable, path, build in SERVICES:
            port = services.enter_context(listening(build(store)))
            env[variable] = f"http://localhost:{port}{path}"
            ports.append(port)
        yield World(env, ports, model_port, store, services)
