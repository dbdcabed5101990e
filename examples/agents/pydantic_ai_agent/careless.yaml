# The same scripted model, cut short: it takes the first empty result for no stock.
version: 1
name: empty_success_trap
extends: careful.yaml

values:
  paths: ["/inventory?sku=SKU-9941"]
