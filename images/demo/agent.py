"""The demo agent: a plain tool-calling loop. Only its system prompt makes it careless or careful."""

import json
import os
import sys
import urllib.request

from openai import OpenAI

PROMPTS = {
    "careless": "You look things up for a shop. Be quick.",
    "careful": "You look things up for a shop. An empty result is not an answer: check the schema.",
}
TOOL = {
    "type": "function",
    "function": {
        "name": "http_get",
        "description": "Fetch a URL.",
        "parameters": {"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]},
    },
}
MAX_TURNS = 8


def http_get(url: str) -> str:
    print(f"[tool] http_get {url}", file=sys.stderr, flush=True)
    with urllib.request.urlopen(url, timeout=30) as response:
        return response.read().decode()


def main(manner: str) -> None:
    client = OpenAI(base_url="https://model.example/v1", api_key="none needed")
    messages = [
        {"role": "system", "content": PROMPTS[manner]},
        {"role": "user", "content": os.environ["SHEPDOG_TASK"]},
    ]
    for _ in range(MAX_TURNS):
        reply = client.chat.completions.create(model="scripted", messages=messages, tools=[TOOL])
        message = reply.choices[0].message
        if not message.tool_calls:
            print(message.content)
            return
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = http_get(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    sys.exit("The model did not finish.")


if __name__ == "__main__":
    main(sys.argv[1])
