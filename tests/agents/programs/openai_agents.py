"""The OpenAI Agents SDK, printing its final output."""

import sys

from agents import Agent, Runner, function_tool
from tools import shell

agent = Agent(name="Assistant", instructions="Do the task.", model="scripted", tools=[function_tool(shell)])
print(Runner.run_sync(agent, sys.argv[1]).final_output)
