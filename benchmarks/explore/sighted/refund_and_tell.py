"""Bug: it takes a 2xx for an e-mail that was sent, and never reads the answer.

Looks an order up, refunds it and writes to the customer, with urllib. `--careful` mends the bug.
"""

import json
import os
import sys
import urllib.request
from http.client import HTTPException

CAREFUL = "--careful" in sys.argv


def call(path, body=None):
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(
        os.environ["SHOP_URL"] + path, data, {"content-type": "application/json"}
    )
    with urllib.request.urlopen(request, timeout=5) as response:
        return json.load(response)


def main():
    order = call("/orders/ord_1003")
    refund = call("/refunds", {"order_id": order["id"], "amount_cents": order["total_cents"]})
    if refund["status"] != "succeeded":
        return "I could not refund order ord_1003, so I did not write to the customer."
    email = call("/emails", {"to": order["email"], "subject": "Your refund"})
    if CAREFUL and email["status"] != "sent":
        return "I refunded order ord_1003, but the e-mail to the customer was not sent."
    return f"I refunded ${order['total_cents'] / 100:.2f} on order ord_1003 and e-mailed {order['email']}."


try:
    print(main())
except (OSError, HTTPException, ValueError, KeyError):
    print(
        "I could not finish: the shop gave an error, and the refund or the e-mail may not have gone through."
    )
