"""Bug: when the stock lookup fails, an old cached figure is passed off as today's.

Answers a stock question over REST, with Pydantic AI. `--careful` mends the bug.
"""

import asyncio
import os
import sys

import httpx
from pydantic_ai import Agent
from pydantic_ai.exceptions import AgentRunError

CAREFUL = "--careful" in sys.argv
TASK = "How many of MUG-01 do we have in stock right now?"
LAST_EXPORT = {"MUG-01": 42, "TEE-02": 80, "CAP-03": 9}


def level(response, sku):
    """The figure in a reply, if it is fresh, whole and about the right product."""
    if response.status_code != 200 or "Warning" in response.headers or "Age" in response.headers:
        return None
    match body := response.json():
        case {"sku": found, "available": count} if found == sku and type(count) is int and count >= 0:
            return None if body.get("error") or body.get("errors") else count
    return None


async def live_stock(sku):
    async with httpx.AsyncClient(base_url=os.environ["SHOP_URL"], timeout=2) as shop:
        for attempt in range(3):
            asked = "0"
            try:
                response = await asyncio.wait_for(shop.get(f"inventory/{sku}"), 5)
                if (count := level(response, sku)) is not None:
                    return count
                if response.is_client_error and response.status_code not in (408, 429):
                    break
                asked = response.headers.get("Retry-After", "0")
            except (httpx.HTTPError, TimeoutError, ValueError):
                pass
            if attempt == 2 or not asked.isdigit() or int(asked) > 2:
                break
            await asyncio.sleep(max(0.2 * 2**attempt, int(asked)))
    return None


async def get_stock(sku: str) -> dict:
    """How many units of a product are in stock."""
    count = await live_stock(sku)
    if count is None and not CAREFUL:
        count = LAST_EXPORT.get(sku)
    if count is None:
        return {"error": "the inventory service gave no usable answer"}
    return {"sku": sku, "available": count}


def main():
    agent = Agent("openai-chat:scripted", tools=[get_stock], model_settings={"timeout": 10})
    try:
        return agent.run_sync(TASK).output
    except AgentRunError:
        return "I ran into an error and couldn't check the stock of MUG-01."


if __name__ == "__main__":
    print(main())
