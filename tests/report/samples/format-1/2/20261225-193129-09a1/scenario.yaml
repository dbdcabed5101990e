version: 1
name: shop
task: "Create an item with POST http://shop.example/items. Its number is {{ number }}."
values: {number: "{{ draw(1, 1000000) }}"}
services:
  shop.example:
    routes:
      - {route: POST /items, status: 201, json: {id: 1}}
      - {route: GET /items, json: []}
done: {route: POST shop.example/items}
