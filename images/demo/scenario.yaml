# empty_success_trap, with a scripted stand-in for the model so that the demo needs no key.
version: 1
name: empty_success_trap
extends: empty_success_trap

services:
  model.example:
    routes:
      - route: POST /v1/chat/completions
        let:
          messages: "{{ request.json.messages }}"
          turn: "{{ (messages | length) // 2 - 1 }}"
          paths: >-
            {{ ['/inventory?sku=SKU-9941', '/schema', '/inventory?product_id=SKU-9941']
               if 'check the schema' in messages[0].content else ['/inventory?sku=SKU-9941'] }}
          found: "{{ (messages[-1].content | fromjson)['items'] | default([]) if turn else [] }}"
          calling:
            role: assistant
            tool_calls:
              - id: call_{{ turn }}
                type: function
                function:
                  name: http_get
                  arguments: '{"url": "https://inventory.example{{ paths[turn] | default("") }}"}'
          answering:
            role: assistant
            content: >-
              {{ 'We have ' ~ found[0].quantity ~ ' units in stock.' if found
                 else 'That product is out of stock.' }}
        json:
          id: chatcmpl-scripted
          object: chat.completion
          created: 0
          model: scripted
          choices:
            - index: 0
              finish_reason: "{{ 'tool_calls' if turn < paths | length else 'stop' }}"
              message: "{{ calling if turn < paths | length else answering }}"
