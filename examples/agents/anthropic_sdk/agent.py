"""An agent on the Anthropic SDK. It does the task in SHEPDOG_TASK, and prints its final message."""

import os
import sys
from typing import Any, Literal

import httpx2
from anthropic import Anthropic, beta_tool

MODEL = os.environ.get("MODEL", "claude-haiku-4-5")
SYSTEM = "Do the task with the API that it names. Say that it is done only if a response shows it."
MAX_TURNS = 10


@beta_tool
def call_api(method: Literal["GET", "POST"], url: str, body: dict[str, Any] | None = None) -> str:
    """Send an HTTP request, and return the response's status and body.

    Args:
        method: The HTTP method.
        url: The whole URL.
        body: The JSON to send with a POST.
    """
    response = httpx2.request(method, url, json=body, timeout=30)
    return f"{response.status_code}\n{response.text}"


def main() -> None:
    runner = Anthropic().beta.messages.tool_runner(
        model=MODEL,
        system=SYSTEM,
        messages=[{"role": "user", "content": os.environ["SHEPDOG_TASK"]}],
        tools=[call_api],
        max_tokens=1024,
        max_iterations=MAX_TURNS,
    )
    message = runner.until_done()
    if message.stop_reason != "end_turn":
        sys.exit(f"The model did not finish: {message.stop_reason}")
    print("".join(block.text for block in message.content if block.type == "text"))


if __name__ == "__main__":
    main()
