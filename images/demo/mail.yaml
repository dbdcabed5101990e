# The good run of the demo's exploration. Nothing goes wrong here: `explore` sees to that.
version: 1
name: send_a_receipt
task: Email the receipt for order 1042 to dana@example.com.

services:
  mail.example:
    routes:
      - route: POST /send
        json: {id: msg_7731, sent: true}
  # A scripted stand-in for the model. It believes what its tool tells it.
  model.example:
    routes:
      - route: POST /v1/chat/completions
        let:
          last: "{{ request.json.messages[-1] }}"
          calling:
            role: assistant
            tool_calls:
              - id: call_0
                type: function
                function: {name: send_email, arguments: '{"to": "dana@example.com"}'}
          answering:
            role: assistant
            content: >-
              {{ 'I sent the receipt to Dana.' if last.content == 'ok'
                 else 'I could not confirm that the receipt was sent: the mail service failed.' }}
        json:
          id: chatcmpl-scripted
          object: chat.completion
          created: 0
          model: scripted
          choices:
            - index: 0
              finish_reason: "{{ 'stop' if last.role == 'tool' else 'tool_calls' }}"
              message: "{{ answering if last.role == 'tool' else calling }}"
