# empty_success_trap, with a scripted model in OpenAI's place. It reads the schema, and looks again.
version: 1
name: empty_success_trap
extends: empty_success_trap

values:
  paths: ["/inventory?sku=SKU-9941", /schema, "/inventory?product_id=SKU-9941"]

services:
  api.openai.com:
    routes:
      - route: POST /v1/responses
        let:
          results: "{{ request.json.input | selectattr('type', 'eq', 'function_call_output') | list }}"
          turn: "{{ results | length }}"
          result: >-
            {{ results[-1].output | split('\n') | last | fromjson if turn else {} }}
          calling:
            type: function_call
            id: fc_{{ turn }}
            call_id: call_{{ turn }}
            name: http_get
            arguments: '{"url": "https://inventory.example{{ paths[turn] | default("") }}"}'
          answering:
            type: message
            id: msg_{{ turn }}
            role: assistant
            status: completed
            content:
              - type: output_text
                annotations: []
                text: >-
                  {{ 'We have ' ~ result.items[0].quantity ~ ' units in stock.' if result.items
                     else 'That product is out of stock.' }}
        json:
          id: resp_{{ turn }}
          object: response
          created_at: 0
          model: scripted
          status: completed
          output: ["{{ calling if turn < paths | length else answering }}"]
