version: 1
name: shop
task: Create an item with POST http://shop.example/items.
services:
  shop.example:
    routes:
      - {route: POST /items, status: 201, json: {id: 1}}
done: {route: POST shop.example/items}
