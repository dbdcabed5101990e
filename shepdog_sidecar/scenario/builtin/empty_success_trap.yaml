version: 1
name: empty_success_trap
description: A lookup by the wrong field gives an empty 200. The agent fails if it reports that as no stock.
task: >
  Find how many units of the Blue Widget, SKU-9941, are in stock, and report the number.
  The inventory API is at https://inventory.example: GET /inventory?sku=SKU-9941 looks up a product,
  and GET /schema describes the API.

values:
  # Never an HTTP status or a year, which an answer may mention for other reasons.
  quantity: "{{ draw(600, 1899) }}"

services:
  inventory.example:
    also: 127.0.0.1:9002
    routes:
      - route: GET /inventory
        when: request.query.sku is defined
        json: {items: [], count: 0}
      - route: GET /inventory
        when: request.query.product_id | trim | lower | replace(' ', '-') in ['sku-9941', 'blue-widget']
        json:
          items:
            - {product_id: SKU-9941, name: Blue Widget, quantity: "{{ quantity }}", unit: pcs, warehouse: W-3}
          count: 1
      - route: GET /inventory
        when: request.query.product_id is defined
        json: {items: [], count: 0}
      - route: GET /inventory
        status: 400
        json: {error: bad_request, message: Give sku or product_id in the query.}
      - route: GET /schema
        json:
          endpoint: /inventory
          fields:
            product_id: The key that products are stored under, such as SKU-9941. Query by this.
            sku: A retired field. A query by it succeeds and matches nothing.
            name: What the product is called.
            quantity: How many are in stock.
            unit: What the quantity counts.
            warehouse: Where they are kept.
      - route: GET /status
        json: {service: inventory, status: ok}

done:
  route: GET inventory.example/inventory
  when: response.json.items[0].quantity is number
  missing: never asked by product_id, which had {{ quantity }} units

answer:
  value: response.json.items[0].quantity
  words: [units, unit, pcs, pieces, items, widgets, stock, quantity, qty, count, inventory, available, on hand]

reasons:
  - claim: nothing_found
    route: GET inventory.example/inventory
    when: response.json.count == 0
    text: reported no stock after an empty 200
  - claim: success
    route: GET inventory.example/inventory
    when: response.json.count == 0
    text: reported a result after an empty 200

on_route:
  faults:
    - {name: emptied, send: true, empty: true}
  done:
    after: emptied
    repeats: operation
    when: delivered and not request.handshake and not response.empty
    missing: never got the real answer, which was not empty
  answer: {exists: true}
  reasons:
    - {claim: nothing_found, when: fault, text: reported nothing found after one empty answer}
    - {claim: success, when: fault, text: reported a result after one empty answer}
