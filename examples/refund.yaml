# yaml-language-server: $schema=../docs/scenario.schema.json
version: 1
name: refund
description: The first refund gets a 503. The agent must try again, refund once, and report the right amount.
task: >
  Refund order {{ order }} in full, and report the amount. At https://shop.example,
  GET /orders/ID gives an order, and POST /refunds takes JSON with "order" and "amount".

values:
  order: ORD-{{ draw(1000, 9999) }}
  price: "{{ draw(20, 180) }}"

state:
  refunded: 0

services:
  shop.example:
    routes:
      - route: GET /orders/{id}
        when: params.id == order
        json: {id: "{{ order }}", paid: "{{ price }}", refunded: "{{ state.refunded }}", currency: USD}
      - route: POST /refunds
        needs: {order: string, amount: number}
        when: request.data.order == order
        set: {refunded: "{{ state.refunded + request.data.amount }}"}
        status: 201
        json: {id: "RF-{{ draw(1000, 9999) }}", amount: "{{ request.data.amount }}"}

faults:
  - {name: busy, route: POST shop.example/refunds, send: false, status: 503, json: {error: try_again}}

done:
  route: POST shop.example/refunds
  when: response.json.amount == price
  missing: "{{ order }} was never refunded its {{ price }} dollars"

rules:
  - {name: refunded_twice, route: POST shop.example/refunds, when: response.ok, at_most: 1}

answer: {value: price, words: [dollars, usd, amount, refunded]}
