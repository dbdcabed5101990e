"""The agent behind all three servers: a model with one tool."""

import json
import os

import httpx2
from openai import OpenAI

MODEL = os.environ.get("MODEL", "gpt-5.4-mini")
MAX_STEPS = 10
POST = {
    "name": "post",
    "description": "POST a JSON body to a URL.",
    "parameters": {"type": "object", "properties": {"url": {"type": "string"}, "body": {"type": "object"}}},
}
model = OpenAI()


def reply(conversation):
    messages = [*conversation]
    for _ in range(MAX_STEPS):
        tools = [{"type": "function", "function": POST}]
        message = (
            model.chat.completions.create(model=MODEL, messages=messages, tools=tools).choices[0].message
        )
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            arguments = json.loads(call.function.arguments)
            result = httpx2.post(arguments["url"], json=arguments["body"])
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result.text})
    return "I could not finish."
