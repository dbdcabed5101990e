"""The OpenAI Agents SDK, with its tools on a stdio MCP server."""

import asyncio
import sys
from pathlib import Path

from agents import Agent, Runner
from agents.mcp import MCPServerStdio


async def main():
    command = {"command": sys.executable, "args": [str(Path(__file__).with_name("shop_server.py"))]}
    async with MCPServerStdio(command, client_session_timeout_seconds=120) as shop:
        agent = Agent(name="Assistant", instructions="Do the task.", model="scripted", mcp_servers=[shop])
        print((await Runner.run(agent, sys.argv[1])).final_output)


asyncio.run(main())
