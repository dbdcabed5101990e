"""One of smolagents' two kinds of agent, which print their own log."""

import sys

import smolagents
from tools import shell

kind = getattr(smolagents, sys.argv[1])
kind(tools=[smolagents.tool(shell)], model=smolagents.OpenAIModel("scripted")).run(sys.argv[2])
