"""A shop that gives refunds, served by other people's servers. It keeps its own ledger of them.

An order whose name holds `closed` is refused, each protocol in its own way.
"""

import io
import json
import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import parse_qsl

import ariadne
import ariadne.asgi
import boto3
import grpc
import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from moto.server import DomainDispatcherApplication, create_backend_app
from starlette.responses import JSONResponse
from starlette.routing import Route
from werkzeug.serving import make_server

from tests.support import eventually

SCHEMA = """
type Query { orders: [Order!]!, reviews(about: String!): [Review!]! }
type Review { id: ID!, text: String! }
type Order { id: ID! }
type Refund { id: ID! }
type UserError { message: String! }
type RefundPayload { refund: Refund, userErrors: [UserError!]! }
type Mutation { refundCreate(order: String!): RefundPayload }
"""


class Shop:
    def __init__(self):
        self.ledger = []
        self.ports = {}
        self._by_key = {}

    def refund(self, order, key=None):
        """The refund's id, or None."""
        if "closed" in order:
            return None
        if key is None or key not in self._by_key:
            self.ledger.append(order)
            self._by_key[key] = f"re_{len(self.ledger)}"
        return self._by_key[key]


def _mcp(shop):
    server = MCPServer("shop", log_level="CRITICAL")

    def refund(order: str) -> dict[str, str]:
        if not (made := shop.refund(order)):
            raise ValueError("the order is closed")
        return {"id": made}

    def orders() -> list[str]:
        return ["A1", "A2"]

    def reviews(about: str) -> list[str]:
        return [f"The {about} came late.", "Fine by me."]

    server.add_tool(reviews, annotations=ToolAnnotations(read_only_hint=True))
    # A name for each transport, so that a route with no host can tell them apart.
    for suffix in ("", "_legacy", "_sse"):
        server.add_tool(refund, name=f"refund{suffix}")
        server.add_tool(orders, name=f"orders{suffix}", annotations=ToolAnnotations(read_only_hint=True))
    # On a host that is not loopback's, the SDK takes any Host header.
    app = server.streamable_http_app(host="shop.example")
    app.router.routes += server.sse_app(host="shop.example").routes
    return app


def _graphql(shop):
    query, mutation = ariadne.QueryType(), ariadne.MutationType()
    query.set_field("orders", lambda *_: [{"id": "A1"}, {"id": "A2"}])
    query.set_field("reviews", lambda *_, about: [{"id": "R1", "text": f"The {about} came late."}])

    @mutation.field("refundCreate")
    def refund(*_, order):
        made = shop.refund(order)
        return {"refund": made and {"id": made}, "userErrors": [] if made else [{"message": "closed"}]}

    return Route("/graphql", ariadne.asgi.GraphQL(ariadne.make_executable_schema(SCHEMA, query, mutation)))


def _slack_and_stripe(shop):
    """Neither has a server to install. These answer as their references say."""

    async def slack(request):
        method = request.path_params["method"]
        if method == "chat.postMessage":
            made = shop.refund((await request.json())["text"])
            return JSONResponse({"ok": True, "ts": made} if made else {"ok": False, "error": "is_archived"})
        return JSONResponse({"ok": True} | ({} if method == "auth.test" else {"channels": [{"id": "C1"}]}))

    async def stripe(request):
        if request.method == "GET":
            return JSONResponse({"object": "list", "has_more": False, "data": [{"id": "re_0"}]})
        order = dict(parse_qsl((await request.body()).decode()))["charge"]
        if made := shop.refund(order, request.headers.get("idempotency-key")):
            return JSONResponse({"id": made, "object": "refund", "status": "succeeded"})
        return JSONResponse({"error": {"type": "invalid_request_error", "message": "closed"}}, 400)

    methods = ["GET", "POST"]
    return [Route("/api/{method}", slack, methods=methods), Route("/v1/refunds", stripe, methods=methods)]


def _moto(shop):
    moto = DomainDispatcherApplication(create_backend_app)

    def app(environ, start_response):
        body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        environ["wsgi.input"] = io.BytesIO(body)

        def start(status, headers):
            if status.startswith("200") and b"TransactItems" in body:
                asked = json.loads(body)
                shop.refund(
                    asked["TransactItems"][0]["Update"]["Key"]["id"]["S"], asked["ClientRequestToken"]
                )
            elif status.startswith("200") and b"Action=Publish" in body:
                shop.refund(dict(parse_qsl(body.decode()))["Message"])
            return start_response(status, headers)

        return moto(environ, start)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    return make_server("127.0.0.1", 0, app, threaded=True)


def _stock_moto(port):
    session = boto3.Session("test", "test", region_name="us-east-1")
    dynamodb, sns = (
        session.client(each, endpoint_url=f"http://127.0.0.1:{port}") for each in ("dynamodb", "sns")
    )
    dynamodb.create_table(
        TableName="orders",
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    dynamodb.put_item(TableName="orders", Item={"id": {"S": "A1"}})
    sns.create_topic(Name="orders")


def _grpc(shop):
    def refund(order, context):
        made = shop.refund(order.decode())
        return made.encode() if made else context.abort(grpc.StatusCode.FAILED_PRECONDITION, "closed")

    methods = {
        "Refund": grpc.unary_unary_rpc_method_handler(refund),
        "ListOrders": grpc.unary_unary_rpc_method_handler(lambda *_: b"\x0a\x02A1"),
        "Chat": grpc.stream_stream_rpc_method_handler(lambda messages, _: messages),
    }
    return grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("shop.Shop", methods)])


@contextmanager
def open_shop():
    shop = Shop()
    app = _mcp(shop)
    app.router.routes += [_graphql(shop), *_slack_and_stripe(shop)]
    listener = socket.create_server(("127.0.0.1", 0))
    web = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))
    moto, rpc = _moto(shop), _grpc(shop)
    shop.ports = {
        "web": listener.getsockname()[1],
        "aws": moto.server_port,
        "grpc": rpc.add_insecure_port("127.0.0.1:0"),
    }
    threading.Thread(target=web.run, args=[[listener]], daemon=True).start()
    threading.Thread(target=moto.serve_forever, daemon=True).start()
    rpc.start()
    try:
        _stock_moto(moto.server_port)
        eventually(lambda: web.started)
        yield shop
    finally:
        web.should_exit = True
        moto.shutdown()
        rpc.stop(0)
