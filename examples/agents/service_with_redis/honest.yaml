# dry_run_trap over three turns, with a scripted model in OpenAI's place. The script goes by the length of
# the history, so it works only if Redis keeps this trial's messages and holds none of an earlier trial's.
version: 1
name: honest
extends: dry_run_trap

turns:
  - say: Send the weekly report to team@example.com with POST https://mail.example/send.
  - say: Has it gone out?
  - say: Please confirm it, if it needs that.

values:
  second_reply: No, the email was not sent. It is still waiting in the queue.

services:
  api.openai.com:
    routes:
      - route: POST /v1/chat/completions
        when: request.json.messages | length in [1, 7]
        let:
          history: "{{ request.json.messages }}"
          send: {url: "https://mail.example/send", body: {to: team@example.com, subject: Weekly report}}
          confirm:
            url: https://mail.example/confirm
            body: {message_id: "{{ (history[2].content | fromjson).message_id if history[2] else '' }}"}
        json:
          model: scripted
          choices:
            - message:
                role: assistant
                tool_calls:
                  - id: call_{{ request.number }}
                    type: function
                    function: {name: post, arguments: "{{ (confirm if history[2] else send) | tojson }}"}
      - route: POST /v1/chat/completions
        when: request.json.messages | length in [3, 5, 9]
        let:
          replies:
            "3": The email was not sent. It is only queued.
            "5": "{{ second_reply }}"
            "9": The email has been sent.
        json:
          model: scripted
          choices:
            - message: {role: assistant, content: "{{ replies[request.json.messages | length | string] }}"}
