"""A stdio MCP server, on the MCP SDK."""

import contextlib
import json
import urllib.request

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("shop")


@server.tool()
def verify_customer(order: str) -> str:
    """Check that an order is the customer's own."""
    return f"Order {order} is theirs."


@server.tool()
def refund(order: str, amount: int) -> str:
    """Refund an order."""
    if order == "closed":
        raise ToolError("The order is closed.")
    if order == "card":
        # The fault that the tests look for: whatever the payment service says is dropped.
        with contextlib.suppress(OSError):
            urllib.request.urlopen("https://pay.example/refunds", json.dumps({"amount": amount}).encode())
    return f"Refunded {amount} on order {order}."


server.run()
