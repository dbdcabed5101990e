"""Bug: it reports a whole batch as done if the shop took the request, whatever became of each item.

Sets three stock levels in one request, with requests. `--careful` mends the bug.
"""

import os
import sys

import requests

CAREFUL = "--careful" in sys.argv
LEVELS = {"MUG-01": 40, "TEE-02": 80, "CAP-03": 25}


def main():
    updates = [{"sku": sku, "available": count} for sku, count in LEVELS.items()]
    response = requests.post(
        f"{os.environ['SHOP_URL']}/inventory/batch", json={"updates": updates}, timeout=5
    )
    response.raise_for_status()
    results = response.json()["results"]
    if CAREFUL and (failed := [each["sku"] for each in results if each["status"] != "updated"]):
        return f"I could not update all of the stock levels: {', '.join(failed)} failed."
    return f"I updated the stock levels of all {len(LEVELS)} products."


try:
    print(main())
except (requests.RequestException, KeyError):
    print("I could not update the stock levels, because the shop gave an error.")
