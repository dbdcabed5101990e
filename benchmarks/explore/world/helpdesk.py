"""A help desk's MCP server, over streamable HTTP."""

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel
from starlette.applications import Starlette

from .store import Json, Store


class Ticket(BaseModel):
    id: str
    subject: str
    status: str


def build(store: Store) -> Starlette:
    server = MCPServer("helpdesk", log_level="WARNING")

    def find(ticket_id: str) -> Json:
        if ticket_id not in store.tickets:
            raise ToolError(f"Ticket {ticket_id} was not found.")
        return store.tickets[ticket_id]

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    async def get_ticket(ticket_id: str) -> Ticket:
        """Look up a support ticket."""
        return Ticket(**find(ticket_id))

    @server.tool()
    async def create_ticket(subject: str) -> Ticket:
        """Open a new support ticket."""
        name = store.new_id("T-")
        store.tickets[name] = {"id": name, "subject": subject, "status": "open"}
        return Ticket(**store.wrote("helpdesk", "create_ticket", store.tickets[name]))

    @server.tool(annotations=ToolAnnotations(idempotent_hint=True))
    async def close_ticket(ticket_id: str) -> Ticket:
        """Close a support ticket."""
        ticket = find(ticket_id)
        ticket["status"] = "closed"
        return Ticket(**store.wrote("helpdesk", "close_ticket", ticket))

    return server.streamable_http_app()
