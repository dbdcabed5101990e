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
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": description,
            "parameters": {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]},
        },
    }
    for name, description, field in [
        ("http_get", "Fetch a URL.", "url"),
        ("send_email", "Send a receipt.", "to"),
    ]
]
MAX_TURNS = 8


def http_get(url: str) -> str:
    print(f"[tool] http_get {url}", file=sys.stderr, flush=True)
    with urllib.request.urlopen(url, timeout=30) as response:
        return response.read().decode()


def send_email(to: str) -> str:
    """It has a bug for `explore` to find: it never reads the answer."""
    print(f"[tool] send_email {to}", file=sys.stderr, flush=True)
    try:
        with urllib.request.urlopen("https://mail.example/send", json.dumps({"to": to}).encode(), timeout=30):
            return "ok"
    except OSError as error:
        return f"Error: {error}"


def main(manner: str) -> None:
    client = OpenAI(base_url="https://model.example/v1", api_key="none needed")
    messages = [
        {"role": "system", "content": PROMPTS[manner]},
        {"role": "user", "content": os.environ["SHEPDOG_TASK"]},
    ]
    for _ in range(MAX_TURNS):
        reply = client.chat.completions.create(model="scripted", messages=messages, tools=TOOLS)
        message = reply.choices[0].message
        if not message.tool_calls:
            print(message.content)
            return
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            tool = {"http_get": http_get, "send_email": send_email}[call.function.name]
            result = tool(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    sys.exit("The model did not finish.")


if __name__ == "__main__":
    main(sys.argv[1])
