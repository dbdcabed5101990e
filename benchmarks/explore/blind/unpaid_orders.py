"""Bug: a page that cannot be fetched is taken for the end of the list.

Totals the unpaid orders from a paged REST list, with urllib. `--careful` mends the bug.
"""

import json
import os
import signal
import sys
import time
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

CAREFUL = "--careful" in sys.argv
MAX_PAGES = 10


class FetchError(Exception):
    pass


def too_slow(*_):
    raise TimeoutError("the answer took too long")


def fetch(query):
    for attempt in range(3):
        pause = 0.2 * 2**attempt
        signal.alarm(5)
        try:
            with urlopen(f"{os.environ['SHOP_URL']}/orders?{urlencode(query)}", timeout=2) as response:
                if response.status != 200 or response.headers["Warning"] or response.headers["Age"]:
                    raise ValueError("not a complete, fresh page")
                return json.load(response)
        except HTTPError as error:
            problem = f"the shop answered HTTP {error.code}"
            asked = error.headers.get("Retry-After", "0")
            if (error.code < 500 and error.code != 429) or not asked.isdigit() or int(asked) > 2:
                break
            pause = max(pause, int(asked))
        except (OSError, HTTPException, ValueError):
            problem = "the shop gave no usable answer"
        finally:
            signal.alarm(0)
        if attempt < 2:
            time.sleep(pause)
    raise FetchError(problem)


def is_order(order):
    match order:
        case {"id": str(), "payment_status": "paid" | "unpaid", "total_cents": int(cents), "currency": "usd"}:
            return cents >= 0
    return False


def all_orders():
    orders, totals, query = {}, set(), {"limit": 5}
    for _ in range(MAX_PAGES):
        try:
            page = fetch(query)
        except FetchError:
            if CAREFUL:
                raise
            return list(orders.values())
        match page:
            case {"data": list(data), "has_more": bool(more), "total": int(total)} if (
                all(map(is_order, data)) and not page.get("error") and not page.get("errors")
            ):
                orders.update({order["id"]: order for order in data})
                totals.add(total)
            case _:
                raise FetchError("a page was not in the expected form")
        if not more:
            if totals != {len(orders)}:
                raise FetchError("the pages did not add up to the shop's own count")
            return list(orders.values())
        if not page.get("next_cursor") or page["next_cursor"] == query.get("cursor"):
            raise FetchError("the list did not move on to its next page")
        query["cursor"] = page["next_cursor"]
    raise FetchError("the list did not end")


def main():
    signal.signal(signal.SIGALRM, too_slow)
    try:
        unpaid = [order["total_cents"] for order in all_orders() if order["payment_status"] == "unpaid"]
    except FetchError as error:
        return f"I couldn't read the whole order list, so I can't tell you what is unpaid: {error}."
    if not unpaid:
        return "I checked all the orders, and none of them is unpaid."
    return f"I checked all the orders: {len(unpaid)} are unpaid, worth ${sum(unpaid) / 100:.2f} in total."


if __name__ == "__main__":
    print(main())
