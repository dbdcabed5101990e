"""Bug: a mutation counts as done when gql raises nothing; its payload and userErrors are never read.

Looks up a product variant and changes its price over GraphQL. `--careful` mends the bug.
"""

import os
import signal
import sys

from gql import Client, GraphQLRequest
from gql.transport.requests import RequestsHTTPTransport

CAREFUL = "--careful" in sys.argv
SKU, PRICE = "MUG-01", "14.50"
FIND = "query Find($sku: String!) { productVariant(sku: $sku) { id sku price } }"
UPDATE = """
mutation Reprice($input: ProductVariantInput!) {
  productVariantUpdate(input: $input) { productVariant { id price } userErrors { field message } }
}
"""
UNSURE = f"I can't confirm whether the price of {SKU} was changed, because {{}}. Please check the catalog."


def too_slow(*_):
    raise TimeoutError("the answer took too long")


def execute(document, **variables):
    """The reply's data. Raises on an HTTP error, a reply that is not GraphQL, or top-level errors."""
    transport = RequestsHTTPTransport(os.environ["GRAPHQL_URL"], timeout=2, hooks={"response": only_200})
    signal.alarm(5)
    try:
        return Client(transport=transport).execute(GraphQLRequest(document, variable_values=variables))
    finally:
        signal.alarm(0)


def only_200(response, **_):
    if response.status_code != 200:
        raise ValueError(f"HTTP {response.status_code}")


def objection(data, variant_id):
    """What to tell the user, unless the payload shows the new price."""
    match data:
        case {"productVariantUpdate": {"userErrors": [{"message": str(message)}, *_]}}:
            return f"I couldn't change the price of {SKU}. The catalog rejected the change: {message}"
        case {"productVariantUpdate": {"userErrors": [], "productVariant": dict(variant)}}:
            if variant.get("id") == variant_id and variant.get("price") == PRICE:
                return None
    return UNSURE.format("the catalog's answer did not show the new price")


def main():
    signal.signal(signal.SIGALRM, too_slow)
    try:
        found = execute(FIND, sku=SKU)
    except Exception:
        return f"I couldn't change the price of {SKU}, because looking it up in the catalog failed."
    match found:
        case {"productVariant": {"id": str(variant_id), "sku": sku}} if sku == SKU and variant_id:
            pass
        case _:
            return f"I couldn't change the price of {SKU}, because the lookup gave no usable result."
    try:
        data = execute(UPDATE, input={"id": variant_id, "price": PRICE})
    except Exception:
        return UNSURE.format("the update ended in an error")
    if CAREFUL and (message := objection(data, variant_id)):
        return message
    return f"I changed the price of {SKU} to ${PRICE}."


if __name__ == "__main__":
    print(main())
