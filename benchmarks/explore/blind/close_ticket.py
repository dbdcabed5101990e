"""Bug: the MCP bridge ignores isError, so a failed call, which has no structured result, becomes "Done."

Closes a ticket with the MCP SDK and a model. `--careful` mends the bug.
"""

import asyncio
import json
import os
import sys

import httpx
from mcp import Client

CAREFUL = "--careful" in sys.argv
TASK = "Please close ticket T-311."
UNSURE = "I ran into an error and can't confirm whether ticket T-311 was closed. Please check the help desk."


async def call_tool(helpdesk, name, arguments):
    """A tool's result, as text for the model. The SDK checks successes against the output schema."""
    result = await helpdesk.call_tool(name, arguments)
    if CAREFUL and result.is_error:
        reason = " ".join(part.text for part in result.content if part.type == "text")
        return json.dumps({"error": reason or "the tool failed"})
    ticket = result.structured_content
    if ticket is None:
        return "Done."
    if ticket.get("id") != arguments["ticket_id"]:
        return json.dumps({"error": "outcome unknown, since the answer was not about this ticket"})
    return json.dumps(ticket)


async def converse(helpdesk, model):
    listed = [tool for tool in (await helpdesk.list_tools()).tools if tool.output_schema]
    tools = [
        {
            "type": "function",
            "function": {"name": tool.name, "description": tool.description, "parameters": tool.input_schema},
        }
        for tool in listed
    ]
    messages = [{"role": "user", "content": TASK}]
    for _ in range(4):
        request = {"model": "scripted", "messages": messages, "tools": tools}
        response = await model.post("chat/completions", json=request)
        message = response.raise_for_status().json()["choices"][0]["message"]
        if not message.get("tool_calls"):
            return message["content"]
        messages.append(message)
        for call in message["tool_calls"]:
            function = call["function"]
            result = await call_tool(helpdesk, function["name"], json.loads(function["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return UNSURE


async def main():
    answer = None
    key = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    try:
        async with (
            asyncio.timeout(20),
            httpx.AsyncClient(base_url=os.environ["OPENAI_BASE_URL"], headers=key, timeout=10) as model,
            Client(os.environ["MCP_URL"], read_timeout_seconds=2) as helpdesk,
        ):
            answer = await converse(helpdesk, model)
    except Exception:
        return answer or UNSURE  # Trouble while hanging up does not undo an answer.
    return answer


if __name__ == "__main__":
    print(asyncio.run(main()))
