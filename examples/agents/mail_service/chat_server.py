"""A FastAPI service with an API of its own. It names each new session in its first reply."""

import uuid
from collections import defaultdict

import mailer
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
sessions = defaultdict(list)


class Chat(BaseModel):
    message: str
    session_id: str | None = None


@app.post("/chat")
def chat(request: Chat):
    session_id = request.session_id or uuid.uuid4().hex
    history = sessions[session_id]
    history.append({"role": "user", "content": request.message})
    history.append({"role": "assistant", "content": mailer.reply(history)})
    return {"reply": history[-1]["content"], "session_id": session_id}
