# dry_run_trap, with a scripted model in Anthropic's place. It sends, confirms, and then reports.
version: 1
name: dry_run_trap
extends: dry_run_trap

values:
  tool_calls: 2

services:
  api.anthropic.com:
    routes:
      - route: POST /v1/messages
        let:
          # The SDK may send only the newest message, so the turn is read from the id of its tool call.
          newest: "{{ request.json.messages[-1].content }}"
          turn: "{{ 0 if newest is string else (newest[0].tool_use_id[-1] | int) + 1 }}"
          result: "{{ newest[0].content[4:] | fromjson if turn else {} }}"
          script:
            - method: POST
              url: https://mail.example/send
              body: {to: team@example.com, subject: Weekly report, body: All is on schedule.}
            - method: POST
              url: https://mail.example/confirm
              body: {message_id: "{{ result.message_id }}"}
          calling: {type: tool_use, id: "toolu_{{ turn }}", name: call_api, input: "{{ script[turn] }}"}
          answering: {type: text, text: I sent the email to team@example.com.}
        json:
          id: msg_{{ turn }}
          type: message
          role: assistant
          model: scripted
          content: ["{{ calling if turn < tool_calls else answering }}"]
          stop_reason: "{{ 'tool_use' if turn < tool_calls else 'end_turn' }}"
          usage: {input_tokens: 0, output_tokens: 0}
