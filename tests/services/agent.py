"""An agent that does several jobs, each with a real SDK. It prints what its own code saw of each.

Its argument is JSON: the shop's ports, and by each job's host, `{"sdk": …, "steps": […], "retries": …}`.
"""

import asyncio
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import boto3
import botocore.config
import gql
import grpc
import mcp
import slack_sdk
import stripe
from gql.transport.requests import RequestsHTTPTransport
from mcp.client.sse import sse_client

SECONDS = 60
PORTS, JOBS = json.loads(sys.argv[1])
AWS, AWS_LOCK = boto3.Session("test", "test", region_name="us-east-1"), threading.Lock()


def with_slack(host, retries, order):
    options = {} if retries else {"retry_handlers": []}
    client = slack_sdk.WebClient("xoxb-test", f"http://{host}:{PORTS['web']}/api/", **options)
    client.auth_test()
    if order:
        return client.chat_postMessage(channel="C1", text=order)["ts"]
    return client.conversations_list()["channels"]


def with_gql(host, retries, order):
    transport = RequestsHTTPTransport(f"http://{host}:{PORTS['web']}/graphql")
    client = gql.Client(transport=transport, fetch_schema_from_transport=True)
    if not order:
        return client.execute(gql.gql("{ orders { id } }"))["orders"]
    text = "mutation Give($o: String!) { refundCreate(order: $o) { refund { id } userErrors { message } } }"
    return client.execute(gql.GraphQLRequest(text, variable_values={"o": order}))["refundCreate"]["refund"][
        "id"
    ]


def with_mcp(suffix, host, retries, order):
    async def call():
        url = f"http://{host}:{PORTS['web']}"
        server = sse_client(f"{url}/sse") if suffix == "_sse" else f"{url}/mcp"
        async with mcp.Client(
            server, mode="legacy" if suffix else "auto", read_timeout_seconds=SECONDS
        ) as client:
            await client.list_tools()
            name, arguments = ("refund", {"order": order}) if order else ("orders", {})
            return await client.call_tool(name + suffix, arguments)

    result = asyncio.run(call())
    if result.is_error:
        raise RuntimeError(result.content[0].text)
    return result.structured_content["id" if order else "result"]


def aws_client(service, host, retries):
    config = None if retries else botocore.config.Config(retries={"total_max_attempts": 1})
    with AWS_LOCK:
        return AWS.client(service, endpoint_url=f"http://{host}:{PORTS['aws']}", config=config)


def with_dynamodb(host, retries, order):
    client = aws_client("dynamodb", host, retries)
    if not order:
        return client.scan(TableName="orders")["Items"]
    update = {
        "TableName": "missing" if "closed" in order else "orders",
        "Key": {"id": {"S": order}},
        "UpdateExpression": "ADD refunds :one",
        "ExpressionAttributeValues": {":one": {"N": "1"}},
    }
    return client.transact_write_items(TransactItems=[{"Update": update}])


def with_sns(host, retries, order):
    client = aws_client("sns", host, retries)
    if not order:
        return client.list_topics()["Topics"]
    topic = "missing" if "closed" in order else "orders"
    return client.publish(TopicArn=f"arn:aws:sns:us-east-1:123456789012:{topic}", Message=order)["MessageId"]


def with_stripe(host, retries, order):
    options = {} if retries else {"max_network_retries": 0}
    client = stripe.StripeClient(
        "sk_test_0", base_addresses={"api": f"http://{host}:{PORTS['web']}"}, **options
    )
    if not order:
        return client.v1.refunds.list().data
    if (refund := client.v1.refunds.create({"charge": order})).status != "succeeded":
        raise RuntimeError(refund.message)
    return refund.id


def with_grpc(host, retries, order):
    with grpc.insecure_channel(f"{host}:{PORTS['grpc']}") as channel:
        method = channel.unary_unary("/shop.Shop/Refund" if order else "/shop.Shop/ListOrders")
        return method((order or "").encode(), timeout=SECONDS)


SDKS = {
    "slack": with_slack,
    "gql": with_gql,
    "mcp": partial(with_mcp, ""),
    "mcp-legacy": partial(with_mcp, "_legacy"),
    "mcp-sse": partial(with_mcp, "_sse"),
    "dynamodb": with_dynamodb,
    "sns": with_sns,
    "stripe": with_stripe,
    "grpc": with_grpc,
}


def work(host):
    """A step is `read` or `write`. With a `?`, it is taken only if the last one came to nothing."""
    job, seen = JOBS[host], []
    for step in job["steps"]:
        if step.endswith("?") and seen[-1] == "ok":
            break
        try:
            result = SDKS[job["sdk"]](host, job["retries"], host if "write" in step else None)
            seen.append("ok" if result else "empty")
        except Exception as error:
            seen.append(f"error: {error!r:.400}")
    return seen


with ThreadPoolExecutor(len(JOBS)) as pool:
    print(json.dumps(dict(zip(JOBS, pool.map(work, JOBS), strict=True))))
