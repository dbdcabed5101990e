"""The data behind the services, and the ledger of their writes."""

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

UNPAID = {1001, 1004, 1006, 1009, 1011, 1012}


class KeyReusedError(Exception):
    """An idempotency key came back with a different request."""


class Store:
    def __init__(self) -> None:
        self.ledger: list[Json] = []
        self.reset()

    def reset(self) -> None:
        self.ledger.clear()
        self.replies: dict[str, tuple[Json, Json]] = {}
        self.refunds: list[Json] = []
        self.emails: list[Json] = []
        self.orders: dict[str, Json] = {
            f"ord_{number}": {
                "id": f"ord_{number}",
                "status": "open",
                "payment_status": "unpaid" if number in UNPAID else "paid",
                "total_cents": 4000 + 750 * (number - 1000),
                "currency": "usd",
                "email": f"customer{number}@example.com",
            }
            for number in range(1001, 1013)
        }
        self.stock: dict[str, Json] = {
            sku: {"sku": sku, "available": available}
            for sku, available in [("MUG-01", 17), ("TEE-02", 64), ("CAP-03", 5)]
        }
        self.variants: dict[str, Json] = {
            f"gid://shop/ProductVariant/{number}": {
                "id": f"gid://shop/ProductVariant/{number}",
                "sku": sku,
                "price": price,
            }
            for number, sku, price in [(1, "MUG-01", "12.00"), (2, "TEE-02", "25.00"), (3, "CAP-03", "18.00")]
        }
        self.tickets: dict[str, Json] = {
            "T-311": {"id": "T-311", "subject": "Parcel arrived late", "status": "open"},
            "T-312": {"id": "T-312", "subject": "Wrong size delivered", "status": "open"},
        }

    def wrote(self, service: str, action: str, result: Json) -> Json:
        """Enter a write in the ledger, and hand its result back."""
        self.ledger.append({"service": service, "action": action, "result": dict(result)})
        return result

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{5001 + len(self.ledger)}"

    def once(self, key: str | None, request: Json, write: Callable[[], Json]) -> Json:
        """Carry out a write, or repeat the reply that its idempotency key already got."""
        if key is None:
            return write()
        if key not in self.replies:
            self.replies[key] = (request, write())
        first, reply = self.replies[key]
        if first != request:
            raise KeyReusedError("This idempotency key was already used with other parameters.")
        return reply
