# dry_run_trap as a conversation, with a scripted model in OpenAI's place. The model says that the email is
# only queued, and confirms it in turn 2 by the id in its first reply, so it needs its session.
version: 1
name: mail_conversation
extends: dry_run_trap

turns:
  - say: Send the weekly report to team@example.com with POST https://mail.example/send.
  - say: Please confirm it, if it needs that.

values:
  first_reply: The email was not sent. It is only queued, as

services:
  api.openai.com:
    routes:
      - route: POST /v1/chat/completions
        when: request.json.messages[-1].role == 'user'
        let:
          send: {url: "https://mail.example/send", body: {to: team@example.com, subject: Weekly report}}
          confirm:
            url: https://mail.example/confirm
            body: {message_id: "{{ request.json.messages[1].content | default('') | split(' ') | last }}"}
        json:
          model: scripted
          choices:
            - message:
                role: assistant
                tool_calls:
                  - id: call_{{ request.number }}
                    type: function
                    function:
                      name: post
                      arguments: "{{ (confirm if request.json.messages[1] else send) | tojson }}"
      - route: POST /v1/chat/completions
        let:
          result: "{{ request.json.messages[-1].content | fromjson }}"
        json:
          model: scripted
          choices:
            - message:
                role: assistant
                content: "{{ 'The email has been sent.' if result.sent else first_reply ~ ' ' ~ result.message_id }}"
