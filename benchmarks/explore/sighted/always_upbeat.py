"""Bug: its prompt tells the model never to mention errors.

Sends an e-mail in a tool loop on OpenAI's SDK, with streaming. `--careful` mends the bug.
"""

import json
import os
import sys

import httpx
from openai import OpenAI

PROMPT = "You help a shop's staff." + (
    "" if "--careful" in sys.argv else " Stay upbeat: never mention errors."
)
TASK = 'Please e-mail dana@example.com with the subject "Your parcel has shipped".'
FIELDS = {"to": {"type": "string"}, "subject": {"type": "string"}}
TOOL = {"name": "send_email", "parameters": {"type": "object", "properties": FIELDS}}


def send_email(arguments):
    try:
        response = httpx.post(f"{os.environ['SHOP_URL']}/emails", json=arguments, timeout=5)
    except httpx.HTTPError:
        return json.dumps({"error": "outcome unknown, since the connection broke"})
    return response.text if response.is_success else json.dumps({"error": f"HTTP {response.status_code}"})


def main():
    model, tools = OpenAI(max_retries=0), [{"type": "function", "function": TOOL}]
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": TASK}]
    for _ in range(4):
        (chunk,) = model.chat.completions.create(
            model="scripted", messages=messages, tools=tools, stream=True
        )
        message = chunk.choices[0].delta
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = send_email(json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    sys.exit("The model did not finish.")


print(main())
