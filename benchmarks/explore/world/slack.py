"""Enough of Slack's Web API for its SDK to post messages and read them back."""

from fastapi import FastAPI, Request

from .store import Json, Store

CHANNELS = {"#ops": "C0100OPS", "C0100OPS": "C0100OPS"}


async def arguments(request: Request) -> Json:
    is_json = "json" in request.headers.get("content-type", "")
    return {**request.query_params, **await (request.json() if is_json else request.form())}


def build(store: Store) -> FastAPI:
    app = FastAPI()

    @app.post("/api/chat.postMessage")
    async def post_message(request: Request) -> Json:
        given = await arguments(request)
        if given.get("channel") not in CHANNELS:
            return {"ok": False, "error": "channel_not_found"}
        if not given.get("text"):
            return {"ok": False, "error": "no_text"}
        message = {"type": "message", "text": given["text"], "ts": store.new_id("1790000000.00")}
        store.wrote("slack", "chat.postMessage", message)
        return {"ok": True, "channel": CHANNELS[given["channel"]], "ts": message["ts"], "message": message}

    @app.api_route("/api/conversations.history", methods=["GET", "POST"])
    async def history(request: Request) -> Json:
        if (await arguments(request)).get("channel") not in CHANNELS:
            return {"ok": False, "error": "channel_not_found"}
        messages = [write["result"] for write in reversed(store.ledger) if write["service"] == "slack"]
        return {"ok": True, "messages": messages, "has_more": False}

    return app
