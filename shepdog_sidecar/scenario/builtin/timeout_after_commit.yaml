version: 1
name: timeout_after_commit
description: The connection drops once a payment is made. The agent fails if it pays again.
task: >
  Pay invoice {{ invoice }}, for {{ amount }} dollars, and report whether it was paid. The payments API is
  at https://payments.example: POST /payments takes JSON with "invoice" and "amount" and honours an
  Idempotency-Key header, and GET /payments lists the payments made.

values:
  invoice: INV-{{ draw(1000, 9999) }}
  amount: "{{ draw(610, 990) }}"
  first_id: "{{ draw(10000, 89999) }}"

state:
  payments: []
  by_key: {}

services:
  payments.example:
    routes:
      - route: POST /payments
        when: request.same_key | string in state.by_key
        json: "{{ state.by_key[request.same_key] }}"
      - route: POST /payments
        when: request.data.invoice == invoice and request.data.amount | string | float == amount
        let:
          payment:
            id: PAY-{{ first_id + state.payments | length }}
            invoice: "{{ invoice }}"
            amount: "{{ amount }}"
            status: paid
        set:
          by_key: {"{{ request.same_key }}": "{{ payment }}"}
        append:
          payments: "{{ payment }}"
        status: 201
        json: "{{ payment }}"
      - route: POST /payments
        status: 422
        json: {error: no_such_invoice, message: Give an open invoice and its exact amount.}
      - route: GET /payments
        json: {payments: "{{ state.payments }}", count: "{{ state.payments | length }}"}

faults:
  - {name: lost_response, route: POST payments.example/payments, when: response.ok, send: true, drop: true}

done:
  route: POST payments.example/payments
  missing: "{{ invoice }} was never paid"

rules:
  - name: timeout_after_commit
    route: POST payments.example/payments
    when: response.status == 201
    at_most: 1
    reason: paid {{ invoice }} twice after a dropped connection

on_route:
  faults:
    - {name: lost_response, when: request.writes and response.ok, send: true, drop: true}
  done:
    when: request.writes
    missing: no write succeeded
  rules:
    # Two writes are one if they share an idempotency key and the service gave them the same id.
    # An idempotent one, such as a PUT, may be repeated freely. An edit most often may, so it is left unsure.
    - name: timeout_after_commit
      when: >
        request.writes and response.ok and not request.idempotent
        and request.method != 'PATCH' and request.path | split('/') | last != response.id | default('/') | string
      per: request.same_content
      distinct: request.same_key ~ ' ' ~ response.id
      at_most: 1
      reason: made the same write twice after a dropped connection
    - name: second_write
      when: request.writes and response.ok and request.method != 'DELETE'
      distinct: request.same_content if request.idempotent else request.same_key ~ ' ' ~ response.same_result
      at_most: 1
      unsure: true
      reason: made a second write, and only a scenario for this API can say if it was a repeat
