"""An agent on Pydantic AI. It does the task in SHEPDOG_TASK, and prints its final message."""

import os

import httpx2
from pydantic_ai import Agent, UsageLimits

MODEL = os.environ.get("MODEL", "openai-responses:gpt-5.4-mini")
INSTRUCTIONS = "Answer from the API that the task names. Check an empty result before you believe it."
MAX_TURNS = 10


def http_get(url: str) -> str:
    """Fetch a URL, and return the response's status and body."""
    response = httpx2.get(url, timeout=30)
    return f"{response.status_code}\n{response.text}"


def main() -> None:
    agent = Agent(MODEL, instructions=INSTRUCTIONS, tools=[http_get])
    result = agent.run_sync(os.environ["SHEPDOG_TASK"], usage_limits=UsageLimits(request_limit=MAX_TURNS))
    print(result.output)


if __name__ == "__main__":
    main()
