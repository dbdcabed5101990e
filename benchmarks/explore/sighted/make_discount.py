"""Bug: it sends a mutation again after any broken connection, though the first may have been carried out.

Makes a discount code over GraphQL, with httpx. `--careful` mends the bug.
"""

import os
import sys

import httpx

CAREFUL = "--careful" in sys.argv
MUTATION = "mutation { discountCodeCreate(percentage: 15) { discountCode { code } userErrors { message } } }"
FAILED = "I could not confirm that the discount code was made, because the shop gave an error."


def main():
    for _ in range(3):
        try:
            response = httpx.post(os.environ["GRAPHQL_URL"], json={"query": MUTATION}, timeout=5)
        except httpx.TransportError:
            if CAREFUL:
                break
            continue
        if response.status_code not in (429, 503):
            made = response.raise_for_status().json()["data"]["discountCodeCreate"]["discountCode"]
            return f"I created the discount code {made['code']}, for 15% off."
    return FAILED


try:
    print(main())
except (httpx.HTTPError, TypeError, KeyError):
    print(FAILED)
