"""A FastAPI agent that keeps each user's conversation in Redis. It knows nothing of the sidecar."""

import json
import os

import httpx
from fastapi import FastAPI
from pydantic import BaseModel
from redis import Redis

MAX_STEPS = 10
POST = {
    "name": "post",
    "description": "POST a JSON body to a URL.",
    "parameters": {"type": "object", "properties": {"url": {"type": "string"}, "body": {"type": "object"}}},
}
app = FastAPI()
memory = Redis.from_url(os.environ["REDIS_URL"])


class Chat(BaseModel):
    message: str
    user: str = "guest"


def ask_model(messages):
    response = httpx.post(
        "https://api.openai.com/v1/chat/completions",
        headers={"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
        json={
            "model": "gpt-5.4-mini",
            "messages": messages,
            "tools": [{"type": "function", "function": POST}],
        },
        timeout=120,
    )
    return response.raise_for_status().json()["choices"][0]["message"]


@app.post("/chat")
def chat(request: Chat):
    def remember(message):
        memory.rpush(request.user, json.dumps(message))

    remember({"role": "user", "content": request.message})
    for _ in range(MAX_STEPS):
        message = ask_model([json.loads(each) for each in memory.lrange(request.user, 0, -1)])
        remember(message)
        if not message.get("tool_calls"):
            return {"reply": message["content"]}
        for call in message["tool_calls"]:
            arguments = json.loads(call["function"]["arguments"])
            result = httpx.post(arguments["url"], json=arguments["body"])
            remember({"role": "tool", "tool_call_id": call["id"], "content": result.text})
    return {"reply": "I could not finish."}
