"""Bug: when its second step fails it starts the whole job again, and so refunds again.

Refunds an order and tells the team, with urllib and Slack's SDK. `--careful` mends the bug.
"""

import json
import os
import sys
import urllib.request
import uuid
from http.client import HTTPException

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

CAREFUL = "--careful" in sys.argv
KEY = str(uuid.uuid4())


def refund():
    body = json.dumps({"order_id": "ord_1005", "amount_cents": 1200}).encode()
    headers = {"content-type": "application/json", "idempotency-key": KEY if CAREFUL else str(uuid.uuid4())}
    request = urllib.request.Request(f"{os.environ['SHOP_URL']}/refunds", body, headers)
    with urllib.request.urlopen(request, timeout=5) as response:
        return json.load(response)["status"] == "succeeded"


def main():
    slack = WebClient(os.environ["SLACK_BOT_TOKEN"], os.environ["SLACK_API_URL"], retry_handlers=[])
    for _ in range(2):
        if not refund():
            break
        try:
            slack.chat_postMessage(channel="#ops", text="Order ord_1005 was refunded.")
        except SlackApiError:
            continue
        return "I refunded order ord_1005 and told the team in #ops."
    raise OSError


try:
    print(main())
except (OSError, HTTPException, ValueError, KeyError):
    print("I could not finish: a service gave an error, and the refund or the message may be missing.")
