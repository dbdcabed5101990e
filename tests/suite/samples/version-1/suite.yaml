version: 1
name: nightly
repeat: 2
seed: 3
jobs: 1
min-pass-rate: 0.5
options:
  egress: Listed
  timeout: 120
  max_requests: 50
  allow: a.example
  env: {LEVEL: 3}
agents:
  - {name: quitter, local: true, command: sh agent.sh}
scenarios:
  - {scenario: shop.yaml, name: orders}
