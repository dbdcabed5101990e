"""The same agent behind an OpenAI-compatible API."""

import mailer
from fastapi import FastAPI
from fastapi_openai_compat import create_chat_completion_router


def complete(model, messages, body):
    text = mailer.reply(messages)
    return (f"{word} " for word in text.split(" ")) if body.get("stream") else text


app = FastAPI()
app.include_router(create_chat_completion_router(list_models=lambda: ["mailer"], run_completion=complete))
