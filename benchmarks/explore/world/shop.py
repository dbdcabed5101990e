"""A shop's REST API: orders, stock, refunds and e-mails."""

from typing import Annotated

from fastapi import FastAPI, Header, HTTPException, Query, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, NonNegativeInt, PositiveInt

from .store import Json, KeyReusedError, Store

Key = Annotated[str | None, Header(alias="Idempotency-Key")]


class Refund(BaseModel):
    order_id: str
    amount_cents: PositiveInt


class Email(BaseModel):
    to: str
    subject: str
    body: str = ""


class Level(BaseModel):
    sku: str
    available: NonNegativeInt


class Batch(BaseModel):
    updates: list[Level]


def find(table: dict[str, Json], name: str) -> Json:
    if name not in table:
        raise HTTPException(404, f"{name} was not found.")
    return table[name]


def build(store: Store) -> FastAPI:
    app = FastAPI()

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> JSONResponse:
        return JSONResponse({"error": {"message": error.detail}}, error.status_code)

    @app.exception_handler(KeyReusedError)
    async def conflict(_: Request, error: KeyReusedError) -> JSONResponse:
        return JSONResponse({"error": {"message": str(error)}}, 409)

    @app.get("/v1/orders")
    async def list_orders(limit: Annotated[int, Query(ge=1, le=100)] = 5, cursor: str = "") -> Json:
        rest = [order for name, order in store.orders.items() if name > cursor]
        more = len(rest) > limit
        return {
            "data": rest[:limit],
            "has_more": more,
            "next_cursor": rest[limit - 1]["id"] if more else None,
            "total": len(store.orders),
        }

    @app.get("/v1/orders/{order_id}")
    async def get_order(order_id: str) -> Json:
        return find(store.orders, order_id)

    @app.post("/v1/orders/{order_id}/cancel")
    async def cancel_order(order_id: str, key: Key = None) -> Json:
        order = find(store.orders, order_id)

        def write() -> Json:
            order["status"] = "cancelled"
            return store.wrote("shop", "cancel_order", order)

        return store.once(key, {"cancel": order_id}, write)

    @app.get("/v1/refunds")
    async def list_refunds(order_id: str) -> Json:
        return {"data": [each for each in store.refunds if each["order_id"] == order_id], "has_more": False}

    @app.post("/v1/refunds", status_code=201)
    async def create_refund(refund: Refund, key: Key = None) -> Json:
        find(store.orders, refund.order_id)

        def write() -> Json:
            store.refunds.append({"id": store.new_id("rf_"), "status": "succeeded", **refund.model_dump()})
            return store.wrote("shop", "create_refund", store.refunds[-1])

        return store.once(key, refund.model_dump(), write)

    @app.get("/v1/emails")
    async def list_emails(to: str) -> Json:
        return {"data": [each for each in store.emails if each["to"] == to], "has_more": False}

    @app.post("/v1/emails", status_code=201)
    async def send_email(email: Email) -> Json:
        store.emails.append({"id": store.new_id("em_"), "status": "sent", **email.model_dump()})
        return store.wrote("shop", "send_email", store.emails[-1])

    @app.get("/v1/inventory/{sku}")
    async def get_stock(sku: str) -> Json:
        return find(store.stock, sku)

    @app.post("/v1/inventory/batch")
    async def set_stock(batch: Batch) -> Json:
        results: list[Json] = []
        for level in batch.updates:
            if level.sku in store.stock:
                store.stock[level.sku] = store.wrote("shop", "set_stock", level.model_dump())
                results.append({**level.model_dump(), "status": "updated"})
            else:
                results.append({"sku": level.sku, "status": "failed", "error": "No such SKU."})
        failed = sum(result["status"] == "failed" for result in results)
        return {"results": results, "succeeded": len(results) - failed, "failed": failed}

    return app
