# shepdog-sidecar suite examples/suite.yaml --html report.html
version: 1
name: nightly
repeat: 10
min_pass_rate: 0.9

# Options of `run`, for every trial.
options:
  timeout: 120
  max_tokens: 50000
  egress: listed
  allow: [POST api.openai.com/v1/*]
  secret: [OPENAI_API_KEY=api.openai.com]

agents:
  - name: current
    image: my-agent
  - name: new-prompt
    image: my-agent
    env: {PROMPT: careful}

scenarios:
  - empty_success_trap
  - dry_run_trap
  - scenario: refund.yaml
    require_completion: true
