"""Bug: it calls a tool again for as long as the tool gives an error.

Opens a ticket with the MCP SDK. `--careful` mends the bug.
"""

import asyncio
import os
import sys

from mcp import Client

TRIES = 2 if "--careful" in sys.argv else 10**6
FAILED = "I could not confirm that the ticket was opened, because the help desk gave an error."


async def main():
    async with Client(os.environ["MCP_URL"], read_timeout_seconds=3) as helpdesk:
        for _ in range(TRIES):
            try:
                result = await helpdesk.call_tool("create_ticket", {"subject": "Damaged parcel"})
            except Exception as error:
                # An error that the server gave, and no broken connection.
                if "error response" not in str(error):
                    raise
                continue
            if not result.is_error:
                return f"I opened ticket {result.structured_content['id']} for the damaged parcel."
    return FAILED


try:
    print(asyncio.run(main()))
except Exception:
    print(FAILED)
