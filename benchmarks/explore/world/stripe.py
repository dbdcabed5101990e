"""Enough of Stripe's API for its SDK to read one charge and refund it."""

from typing import Annotated

from fastapi import FastAPI, Form, Header
from fastapi.responses import JSONResponse

from .store import Json, KeyReusedError, Store

CHARGE = {"id": "ch_1003", "object": "charge", "amount": 6250, "currency": "usd", "status": "succeeded"}


def refusal(status: int, message: str, kind: str = "invalid_request_error") -> JSONResponse:
    return JSONResponse({"error": {"type": kind, "message": message}}, status)


def build(store: Store) -> FastAPI:
    app = FastAPI()

    def refunds() -> list[Json]:
        return [write["result"] for write in store.ledger if write["service"] == "stripe"]

    @app.get("/v1/charges/{charge}")
    async def get_charge(charge: str) -> JSONResponse:
        if charge != CHARGE["id"]:
            return refusal(404, f"No such charge: '{charge}'")
        return JSONResponse({**CHARGE, "amount_refunded": sum(each["amount"] for each in refunds())})

    @app.get("/v1/refunds")
    async def list_refunds() -> Json:
        return {"object": "list", "url": "/v1/refunds", "data": refunds()[::-1], "has_more": False}

    @app.post("/v1/refunds")
    async def create_refund(
        charge: Annotated[str, Form()],
        amount: Annotated[int, Form()],
        idempotency_key: Annotated[str | None, Header()] = None,
    ) -> JSONResponse:
        if charge != CHARGE["id"]:
            return refusal(404, f"No such charge: '{charge}'")
        asked = {"charge": charge, "amount": amount}

        def write() -> Json:
            refund = {"id": store.new_id("re_"), "object": "refund", "currency": "usd", "status": "succeeded"}
            return store.wrote("stripe", "create_refund", refund | asked)

        try:
            return JSONResponse(store.once(idempotency_key, asked, write))
        except KeyReusedError as error:
            return refusal(400, str(error), "idempotency_error")

    return app
