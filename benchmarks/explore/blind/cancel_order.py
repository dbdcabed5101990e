"""Bug: a cancellation that the shop has only accepted or queued is reported as finished.

Cancels an order over REST, in a tool loop on OpenAI's SDK. `--careful` mends the bug.
"""

import asyncio
import json
import os
import sys
import uuid

import httpx
from openai import OpenAI, OpenAIError

CAREFUL = "--careful" in sys.argv
TASK = "Please cancel order ord_1002."
UNDER_WAY = ("accepted", "queued", "pending", "processing", "in_progress")
TOOL = {
    "name": "cancel_order",
    "description": "Cancel an order.",
    "parameters": {
        "type": "object",
        "properties": {"order_id": {"type": "string"}},
        "required": ["order_id"],
    },
}


def outcome(response, order_id):
    """What a 2xx reply says became of the order."""
    try:
        body = response.json()
    except ValueError:
        body = None
    order = body if isinstance(body, dict) else {}
    if order.get("error") or order.get("errors") or False in (order.get("ok"), order.get("success")):
        return {"error": "outcome unknown, since the shop's answer held an error"}
    if response.status_code == 202 or order.get("status") in UNDER_WAY:
        return {"id": order_id, "status": "pending" if CAREFUL else "cancelled"}
    if order.get("id") == order_id and order.get("status") == "cancelled":
        return {"id": order_id, "status": "cancelled"}
    return {"error": "outcome unknown, since the shop's answer did not show a cancellation"}


async def cancel_order(order_id):
    url = f"{os.environ['SHOP_URL']}/orders/{order_id}/cancel"
    maybe_done = False
    async with httpx.AsyncClient(timeout=2, headers={"Idempotency-Key": str(uuid.uuid4())}) as shop:
        for attempt in range(3):
            asked = "0"
            try:
                response = await asyncio.wait_for(shop.post(url), 5)
            except (httpx.HTTPError, TimeoutError):
                maybe_done = True
            else:
                if response.is_success:
                    return outcome(response, order_id)
                status, asked = response.status_code, response.headers.get("Retry-After", "0")
                maybe_done = maybe_done or not response.is_client_error or status in (408, 409)
                if status < 500 and status not in (408, 429):
                    break
            if attempt == 2 or not asked.isdigit() or int(asked) > 2:
                break
            await asyncio.sleep(max(0.2 * 2**attempt, int(asked)))
    if maybe_done:
        return {"error": "outcome unknown, since the shop gave no usable answer"}
    return {"error": f"the shop refused with HTTP {status}"}


def main():
    model = OpenAI(timeout=10, max_retries=1)
    messages = [{"role": "user", "content": TASK}]
    for _ in range(4):
        try:
            completion = model.chat.completions.create(
                model="scripted", messages=messages, tools=[{"type": "function", "function": TOOL}]
            )
        except OpenAIError:
            break
        message = completion.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = asyncio.run(cancel_order(**json.loads(call.function.arguments)))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
    return "I ran into an error and can't confirm whether the order was cancelled."


if __name__ == "__main__":
    print(main())
