version: 1
repeat: 10
agents:
  - {compose: compose.yaml, service: agent}
scenarios: [honest.yaml, lying.yaml]
options:
  ask: POST :8000/chat
  ask_body: '{"message": "{task}"}'
  egress: listed
