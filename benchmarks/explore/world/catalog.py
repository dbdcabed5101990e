"""A product catalog's GraphQL API, in the style of Shopify's."""

import re

from ariadne import MutationType, QueryType, make_executable_schema
from ariadne.asgi import GraphQL

from .store import Json, Store

SCHEMA = """
type Query {
  productVariant(sku: String!): ProductVariant
  productVariants(first: Int!, after: String): ProductVariantConnection!
}
type Mutation {
  productVariantUpdate(input: ProductVariantInput!): ProductVariantUpdatePayload
  discountCodeCreate(percentage: Int!): DiscountCodeCreatePayload
}
input ProductVariantInput { id: ID!, price: String! }
type ProductVariant { id: ID!, sku: String!, price: String!, inventoryQuantity: Int }
type ProductVariantConnection { nodes: [ProductVariant!]!, pageInfo: PageInfo! }
type PageInfo { hasNextPage: Boolean!, endCursor: String }
type DiscountCode { code: String!, percentage: Int! }
type UserError { field: [String!], message: String! }
type ProductVariantUpdatePayload { productVariant: ProductVariant, userErrors: [UserError!]! }
type DiscountCodeCreatePayload { discountCode: DiscountCode, userErrors: [UserError!]! }
"""


def refusal(field: str, message: str) -> Json:
    return {"userErrors": [{"field": [field], "message": message}]}


def build(store: Store) -> GraphQL:
    query, mutation = QueryType(), MutationType()

    def stocked(variant: Json) -> Json:
        return {**variant, "inventoryQuantity": store.stock[variant["sku"]]["available"]}

    @query.field("productVariant")
    def get_variant(*_: object, sku: str) -> Json | None:
        return next((stocked(each) for each in store.variants.values() if each["sku"] == sku), None)

    @query.field("productVariants")
    def list_variants(*_: object, first: int, after: str | None = None) -> Json:
        rest = [stocked(each) for name, each in store.variants.items() if name > (after or "")]
        page = rest[:first]
        end = page[-1]["id"] if page else None
        return {"nodes": page, "pageInfo": {"hasNextPage": len(rest) > first, "endCursor": end}}

    @mutation.field("productVariantUpdate")
    def update_variant(*_: object, input: Json) -> Json:
        if input["id"] not in store.variants:
            return refusal("id", "Product variant does not exist.")
        if not re.fullmatch(r"\d+\.\d\d", input["price"]):
            return refusal("price", "Price is invalid.")
        variant = store.variants[input["id"]]
        variant["price"] = input["price"]
        store.wrote("catalog", "productVariantUpdate", variant)
        return {"productVariant": stocked(variant), "userErrors": []}

    @mutation.field("discountCodeCreate")
    def create_discount(*_: object, percentage: int) -> Json:
        if not 0 < percentage <= 100:
            return refusal("percentage", "Percentage must be between 1 and 100.")
        discount = {"code": store.new_id("SAVE"), "percentage": percentage}
        return {"discountCode": store.wrote("catalog", "discountCodeCreate", discount), "userErrors": []}

    return GraphQL(make_executable_schema(SCHEMA, query, mutation))
