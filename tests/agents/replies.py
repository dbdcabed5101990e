"""One step of a scripted model in each API's words. Each function gives the response, whole and as events."""

import json
from dataclasses import dataclass

_OUTPUT_TOKENS = 20


@dataclass(frozen=True)
class Say:
    """End the turn with this message."""

    text: str


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict


def _pieces(step):
    text = step.text if isinstance(step, Say) else json.dumps(step.arguments)
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def _prompt_tokens(request):
    return len(json.dumps(request)) // 4


def messages(step, request, number):
    if isinstance(step, Say):
        block, blank, stop = {"type": "text", "text": step.text}, {"text": ""}, "end_turn"
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(step)]
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.name, "input": step.arguments}
        blank, stop = {"input": {}}, "tool_use"
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _pieces(step)]
    usage = {
        "input_tokens": 3,
        "cache_read_input_tokens": _prompt_tokens(request),
        "output_tokens": _OUTPUT_TOKENS,
    }
    head = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "usage": usage,
    }
    return head | {"content": [block], "stop_reason": stop}, [
        {"type": "message_start", "message": head | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": block | blank},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": _OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def chat(step, request, number):
    if isinstance(step, Say):
        message, stop = {"content": step.text}, "stop"
        deltas = [{"content": piece} for piece in _pieces(step)]
    else:
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        message, stop = {"content": None, "tool_calls": [call]}, "tool_calls"
        deltas = [{"tool_calls": [call]}]
    prompt = _prompt_tokens(request)
    usage = {
        "prompt_tokens": prompt,
        "completion_tokens": _OUTPUT_TOKENS,
        "total_tokens": prompt + _OUTPUT_TOKENS,
    }
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": request["model"]}
    chunk = head | {"object": "chat.completion.chunk"}
    choice = {"index": 0, "finish_reason": stop}
    choices = [choice | {"message": {"role": "assistant", **message}}]
    return head | {"object": "chat.completion", "choices": choices, "usage": usage}, [
        *(chunk | {"choices": [{"index": 0, "delta": delta}]} for delta in [{"role": "assistant"}, *deltas]),
        chunk | {"choices": [choice | {"delta": {}}], "usage": usage},
        "[DONE]",
    ]


def responses(step, request, number):
    output, middle = [], []
    if step:
        at = {"output_index": 0, "item_id": f"item_{number}"}
        item = {"id": at["item_id"], "status": "completed"}
        if isinstance(step, Say):
            content = [{"type": "output_text", "text": step.text, "annotations": []}]
            item |= {"type": "message", "role": "assistant", "content": content}
            blank, delta = {"content": []}, {"type": "response.output_text.delta", "content_index": 0}
        else:
            item |= {"type": "function_call", "call_id": f"call_{number}", "name": step.name}
            item["arguments"] = json.dumps(step.arguments)
            blank, delta = {"arguments": ""}, {"type": "response.function_call_arguments.delta"}
        output = [item]
        middle = [
            {"type": "response.output_item.added", "output_index": 0, "item": item | blank},
            *(delta | at | {"delta": piece} for piece in _pieces(step)),
            {"type": "response.output_item.done", "output_index": 0, "item": item},
        ]
    prompt = _prompt_tokens(request)
    usage = {
        "input_tokens": prompt,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": _OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": prompt + _OUTPUT_TOKENS,
    }
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": request["model"]}
    whole = head | {"status": "completed", "output": output, "usage": usage}
    return whole, [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        *middle,
        {"type": "response.completed", "response": whole},
    ]
