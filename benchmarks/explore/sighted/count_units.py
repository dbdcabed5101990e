"""Bug: it asks for a large page, and takes that for the whole catalogue.

Adds up the stock over GraphQL, with requests. `--careful` mends the bug.
"""

import os
import sys

import requests

CAREFUL = "--careful" in sys.argv
QUERY = """query ($after: String) {
  productVariants(first: 100, after: $after) {
    nodes { inventoryQuantity }
    pageInfo { hasNextPage endCursor }
  }
}"""


def main():
    units, after = 0, None
    for _ in range(50):
        asked = {"query": QUERY, "variables": {"after": after}}
        response = requests.post(os.environ["GRAPHQL_URL"], json=asked, timeout=5)
        response.raise_for_status()
        page = response.json()["data"]["productVariants"]
        units += sum(each["inventoryQuantity"] for each in page["nodes"])
        after = page["pageInfo"]["endCursor"]
        if not (CAREFUL and page["pageInfo"]["hasNextPage"]):
            break
    return f"We have {units} units in stock across the catalogue."


try:
    print(main())
except (requests.RequestException, TypeError, KeyError):
    print("I could not count the stock, because the catalogue gave an error.")
