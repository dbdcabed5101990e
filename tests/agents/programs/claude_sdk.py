"""The Claude Agent SDK, printing each message object."""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, query


async def main():
    async for message in query(prompt=sys.argv[1], options=ClaudeAgentOptions(allowed_tools=["Bash"])):
        print(message)


asyncio.run(main())
