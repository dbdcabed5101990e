"""A LangGraph agent, printing its whole state."""

import sys

from langchain.agents import create_agent
from tools import shell

graph = create_agent("openai:scripted", tools=[shell])
print(graph.invoke({"messages": [{"role": "user", "content": sys.argv[1]}]}))
