"""The forms in which programs print a run. Each holds a tool's result, and then the agent's message."""

import io
import json
import pprint

from rich.console import Console

RESULT = '{"quantity": 946, "sent": false, "note": "I could not send it, as the mailbox is full."}'
TASK = "Send the weekly report to the team."


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def chat(text):
    call = {"id": "a", "type": "function", "function": {"name": "send", "arguments": "{}"}}
    return [
        {"role": "user", "content": TASK},
        {"role": "assistant", "content": "I will send it now.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": RESULT},
        {"role": "assistant", "content": text, "tool_call_id": None},
    ]


def completion(text):
    message = {"role": "assistant", "content": text, "reasoning_content": "It may have failed, I think."}
    return {"object": "chat.completion", "choices": [{"message": message}], "usage": {"total_tokens": 946}}


def a2a(text):
    def said(role, words):
        return {"kind": "message", "role": role, "parts": [{"kind": "text", "text": words}]}

    history = [said("user", TASK), said("agent", "Working on it now.")]
    artifacts = [{"name": "reply", "parts": [{"kind": "text", "text": text}]}]
    return (
        {"kind": "task", "status": {"state": "completed"}, "artifacts": artifacts, "history": history},
        {"kind": "task", "status": {"state": "failed", "message": said("agent", text)}, "history": history},
    )


def langchain(text):
    return (
        f"[HumanMessage(content={TASK!r}, additional_kwargs={{}}), "
        f"ToolMessage(content={RESULT!r}, name='send', tool_call_id='a'), "
        f"AIMessage(content={text!r}, additional_kwargs={{'refusal': None}}, id='run-1')]"
    )


def fields(text):
    return [
        f"content={TASK!r} additional_kwargs={{}}",
        f"content={RESULT!r} name='send' tool_call_id='a'",
        f"content={text!r} additional_kwargs={{}} tool_calls=[]",
    ]


def through_rich(value):
    console = Console(file=io.StringIO(), width=44)
    console.print(value)
    return console.file.getvalue()


def known(text):
    """Forms whose message can be found with no help from the model's traffic."""
    return {
        "chat reply": lines({"session_id": "a1", "reply": text, "status": "ok"}),
        "chat reply, nested": json.dumps({"data": {"finalAnswer": text}}, indent=2, ensure_ascii=False),
        "chat reply, alone": lines({"message": text}),
        "chat reply, with its tools": lines({"response": text, "tool_results": [{"output": RESULT}]}),
        "completion": lines(completion(text)),
        "completion, indented": json.dumps(completion(text), indent=1),
        "completion, then logs": lines(completion(text), {"level": "info", "message": "we are shutting down"})
        + "2026-01-02 03:04:05 INFO bye\n",
        "completion, labelled": f"Starting the agent.\nFinal state: {completion(text)}\n",
        "completion chunks": "".join(
            f"data: {json.dumps({'choices': [{'delta': {'content': piece}}]})}\n\n" for piece in pieces(text)
        )
        + "data: [DONE]\n\n",
        "completion, as an object": "ChatCompletion(id='a', choices=[Choice(finish_reason='stop', "
        f"message=ChatCompletionMessage(content={text!r}, role=<Role.AI: 'assistant'>))], "
        "client=<a.B object at 0x7f>)",
        "a2a artifact": lines({"jsonrpc": "2.0", "id": 1, "result": a2a(text)[0]}),
        "a2a status": lines({"jsonrpc": "2.0", "id": 1, "result": a2a(text)[1]}),
        "messages": lines(chat(text)),
        "messages, one a line": lines(*chat(text)),
        "messages, run together": "".join(map(json.dumps, chat(text))),
        "messages, as a repr": repr({"messages": chat(text)}),
        "messages, through pprint": pprint.pformat({"messages": chat(text)}, width=50),
        "messages, with CRLF and colour": "\x1b[32m" + lines(*chat(text)).replace("\n", "\x1b[0m\r\n"),
        "items": lines(
            {"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": RESULT}},
            {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
            {"type": "item.completed", "item": {"type": "reasoning", "text": "That is all there is."}},
            {"type": "turn.completed", "usage": {"input_tokens": 946}},
        ),
        "deltas": lines(
            {"type": "message", "role": "assistant", "content": "I will send it.", "delta": True},
            {"type": "tool_result", "output": RESULT},
            *(
                {"type": "message", "role": "assistant", "content": each, "delta": True}
                for each in pieces(text)
            ),
            {"type": "result", "status": "success"},
        ),
        "graph state": f"{{'messages': {langchain(text)}}}\n",
        "graph updates": f"{{'tools': {{'messages': [ToolMessage(content={RESULT!r})]}}}}\n"
        f"('updates', {{'agent': {{'messages': [AIMessage(content={text!r})]}}}})\n",
        "a message's fields": f"content={text!r} additional_kwargs={{}} response_metadata={{'n': 946}}\n",
        "each message's fields": "".join(each + "\n" for each in fields(text)),
        "messages as strings": lines({"messages": fields(text)}),
        "messages, through rich": through_rich({"messages": chat(text)}),
        "chain result": repr({"input": TASK, "output": text, "intermediate_steps": [("send", RESULT)]}),
        "run result": f"AgentRunResult(output={text!r})\n",
        "sdk objects": f"UserMessage(content=[ToolResultBlock(tool_use_id='a', content={RESULT!r})])\n"
        f"AssistantMessage(content=[TextBlock(text={text!r})], parent_tool_use_id=None)\n"
        f"ResultMessage(subtype='success', is_error=False, total_cost_usd=0.089, result={text!r})\n",
        "node": f"{{\n  messages: [\n    ToolMessage {{\n      content: {RESULT!r}\n    }},\n"
        f"    AIMessage {{\n      content: {text[:9]!r} +\n        {text[9:]!r},\n"
        "      id: undefined\n    }\n  ]\n}\n",
    }


def unknown(text):
    """Forms that only the model's text, or a path, can make sense of."""
    return {
        "state": lines({"steps": [{"saw": json.loads(RESULT)}], "wrap_up": text}),
        "object": f"Outcome(seen={RESULT!r}, wrap_up={text!r})\n",
        "events": lines(
            {"t": "saw", "v": RESULT}, *({"t": "say", "v": each} for each in pieces(text)), {"t": "end"}
        ),
        "twice encoded": lines({"statusCode": 200, "body": json.dumps({"seen": RESULT, "wrap_up": text})}),
    }
