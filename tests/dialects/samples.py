"""The same answer in every dialect: some text, two calls to one tool, 11 tokens in and 7 out."""

import json
from dataclasses import dataclass

from tests.dialects.wire import aws, aws_chunks, call, lines, spell, sse

TEXT = 'MARKER says "}]" \\ é 🐑'
FIRST = {"city": "Zürich MARKER", "days": [1, 2.5], "deep": {"on": True}}
SECOND = {"city": "Oslo"}
CALLS = (call("weather", FIRST), call("weather", SECOND))
HEAD, TAIL, WHOLE = json.dumps(FIRST)[:15], json.dumps(FIRST)[15:], json.dumps(SECOND)

CHAT = "/v1/chat/completions"
RESPONSES = "/v1/responses"
MESSAGES = "/v1/messages"
INTERACTIONS = "/v1beta/interactions"
GEMINI = "/v1beta/models/m:streamGenerateContent"


def rpc(method, number=1, **params):
    return {"method": method, "params": params, "jsonrpc": "2.0", "id": number}


def chunk(finish=None, choice=0, **delta):
    choices = [{"index": choice, "delta": delta, "finish_reason": finish}]
    return {"object": "chat.completion.chunk", "model": "m", "choices": choices}


def piece(index=0, id=None, name=None, arguments=None, choice=0):
    part = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
    return chunk(choice=choice, tool_calls=[part])


def completion(**message):
    return {
        "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}],
        "model": "m",
        "usage": {"prompt_tokens": 11, "completion_tokens": 7},
    }


def response(*output):
    usage = {"input_tokens": 11, "output_tokens": 7}
    return {"id": "resp_1", "object": "response", "model": "m", "output": list(output), "usage": usage}


def item(number, arguments):
    ids = {"id": f"fc_{number}", "call_id": f"call_{number}"}
    return {"type": "function_call", **ids, "name": "weather", "arguments": arguments}


def item_event(stage, index, output_item):
    return {"type": f"response.output_item.{stage}", "output_index": index, "item": output_item}


def message(*content):
    usage = {"input_tokens": 11, "output_tokens": 7}
    return {"type": "message", "role": "assistant", "model": "m", "content": list(content), "usage": usage}


def block(index, kind="tool_use", name="weather", fragments=(), **stop):
    deltas = [{"type": "input_json_delta", "partial_json": fragment} for fragment in fragments]
    start = {"type": kind, "name": name, "input": {}}
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index, **stop},
    ]


def parts(*content, **candidate):
    return {
        "candidates": [{"content": {"role": "model", "parts": list(content)}, **candidate}],
        "usageMetadata": {"promptTokenCount": 11, "candidatesTokenCount": 7},
        "modelVersion": "m",
    }


def partial(*values, more=True):
    return parts({"functionCall": {"partialArgs": list(values), "willContinue": more}})


def interaction(*steps):
    usage = {"total_input_tokens": 11, "total_output_tokens": 7}
    head = {"id": "v1_a", "object": "interaction", "model": "m", "status": "requires_action"}
    return head | {"steps": list(steps), "usage": usage}


def step(index, start, *deltas, kind="step"):
    return [
        {"event_type": f"{kind}.start", "index": index, kind: start},
        *({"event_type": f"{kind}.delta", "index": index, "delta": delta} for delta in deltas),
        {"event_type": f"{kind}.stop", "index": index},
    ]


def tool_use(index, *fragments):
    at = {"contentBlockIndex": index}
    return [
        {"contentBlockStart": {**at, "start": {"toolUse": {"name": "weather"}}}},
        *({"contentBlockDelta": {**at, "delta": {"toolUse": {"input": text}}}} for text in fragments),
    ]


def ollama(done, **content):
    counts = {"prompt_eval_count": 11, "eval_count": 7} if done else {}
    return {"model": "m", "message": {"role": "assistant", **content}, "done": done, **counts}


FUNCTIONS = [{"function": {"name": "weather", "arguments": arguments}} for arguments in (HEAD + TAIL, SECOND)]
GEMINI_CALLS = [{"functionCall": {"name": "weather", "args": arguments}} for arguments in (FIRST, SECOND)]
USES = [{"name": "weather", "input": arguments} for arguments in (FIRST, SECOND)]
STEPS = [
    {"type": "function_call", "id": "a", "name": "weather", "arguments": each} for each in (FIRST, SECOND)
]
BEDROCK_USAGE = {"usage": {"inputTokens": 11, "outputTokens": 7}}
CREATED = {"type": "response.created", "response": {**response(), "usage": None}}
COMPLETED = {"type": "response.completed", "response": response()}
MESSAGE_START = {"type": "message_start", "message": {**message(), "usage": {"input_tokens": 11}}}
MESSAGE_END = [
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}},
    {"type": "message_stop"},
]

EVENTS = {
    "chat": [
        chunk(content=TEXT),
        piece(0, "a", "weather", HEAD),
        piece(1, "b", "weather", WHOLE),
        piece(0, arguments=TAIL),
        chunk("tool_calls"),
        {"choices": [], "usage": {"prompt_tokens": 11, "completion_tokens": 7}},
        "[DONE]",
    ],
    "responses": [
        CREATED,
        {"type": "response.output_text.delta", "output_index": 0, "delta": TEXT},
        item_event("added", 1, item(1, "")),
        {"type": "response.function_call_arguments.delta", "output_index": 1, "delta": HEAD},
        {"type": "response.function_call_arguments.delta", "output_index": 1, "delta": TAIL},
        item_event("done", 2, item(2, WHOLE)),
        COMPLETED,
    ],
    "anthropic": [
        {"type": "ping"},
        MESSAGE_START,
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": TEXT}},
        *block(1, fragments=["", HEAD, TAIL]),
        *block(2, fragments=[WHOLE]),
        *MESSAGE_END,
    ],
    "gemini": [parts({"text": TEXT}), parts(*GEMINI_CALLS, finishReason="STOP")],
    "gemini-partial": [
        parts({"text": "a thought", "thought": True}, {"text": TEXT}),
        parts({"functionCall": {"name": "weather", "willContinue": True}}),
        partial({"jsonPath": "$.city", "stringValue": "Zürich ", "willContinue": True}),
        partial({"jsonPath": "$.city", "stringValue": "MARKER"}, {"jsonPath": "$.days[0]", "numberValue": 1}),
        partial({"jsonPath": "$.days[1]", "numberValue": 2.5}),
        partial({"jsonPath": "$.deep['on']", "boolValue": True}),
        parts({"functionCall": {}}),
        parts({"functionCall": {"name": "weather", "willContinue": True}}),
        partial({"jsonPath": "$.city", "stringValue": "Oslo"}, more=False),
        parts(finishReason="STOP"),
    ],
    "interactions": [
        {"event_type": "interaction.created", "interaction": interaction() | {"usage": None}},
        *step(0, {"type": "user_input"}, {"type": "text", "text": "the prompt"}),
        *step(
            1, {"type": "model_output"}, *({"type": "text", "text": part} for part in (TEXT[:9], TEXT[9:]))
        ),
        *step(
            2,
            STEPS[0] | {"arguments": {}},
            *({"type": "arguments_delta", "arguments": part} for part in (HEAD, TAIL)),
        ),
        *step(3, STEPS[1]),
        {"event_type": "interaction.completed", "interaction": interaction()},
        "[DONE]",
    ],
    "interactions-outputs": [
        *step(0, {"type": "text"}, {"type": "text", "text": TEXT}, kind="content"),
        *step(1, {"type": "function_call"}, STEPS[0], kind="content"),
        *step(2, {"type": "function_call"}, STEPS[1], kind="content"),
        {"event_type": "interaction.complete", "interaction": interaction()},
    ],
    "ollama": [ollama(False, content=TEXT), ollama(False, tool_calls=FUNCTIONS), ollama(True)],
    "bedrock": [
        {"messageStart": {"role": "assistant"}},
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": TEXT}}},
        *tool_use(1, HEAD, TAIL),
        *tool_use(2, WHOLE),
        {"messageStop": {"stopReason": "tool_use"}},
        {"metadata": BEDROCK_USAGE},
    ],
}


@dataclass(frozen=True, repr=False)
class Sample:
    dialect: str
    form: str
    path: str
    body: bytes

    def __repr__(self):
        return f"{self.dialect}-{self.form}"


_MESSAGE = spell(message({"type": "text", "text": TEXT}, *({"type": "tool_use", **use} for use in USES)))
_CONVERSE = {
    "output": {"message": {"content": [{"text": TEXT}, *({"toolUse": use} for use in USES)]}},
    "stopReason": "tool_use",
}
_OUTPUT = {"type": "model_output", "content": [{"type": "text", "text": TEXT}]}
_SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": TEXT}]}
_VERTEX = "/v1/projects/p/locations/l/publishers/anthropic/models/m"

SAMPLES = [
    Sample("openai-chat", "json", CHAT, spell(completion(content=TEXT, tool_calls=FUNCTIONS))),
    Sample("openai-chat", "sse", CHAT + "?api-version=1", b"\n\n: waiting\n\n" + sse(EVENTS["chat"])),
    Sample("openai-chat", "crlf", CHAT, b"\xef\xbb\xbf" + sse(EVENTS["chat"], b"\r\n\r\n")),
    Sample("openai-chat", "cr", CHAT, sse(EVENTS["chat"], b"\r\r")),
    Sample("openai-chat", "no-blank-lines", CHAT, sse(EVENTS["chat"], b"\n").rstrip()),
    Sample(
        "openai-responses", "json", RESPONSES, spell(response(_SAID, item(1, HEAD + TAIL), item(2, WHOLE)))
    ),
    Sample("openai-responses", "sse", RESPONSES, sse(EVENTS["responses"])),
    Sample("anthropic", "json", MESSAGES, _MESSAGE),
    Sample("anthropic", "sse", MESSAGES, sse(EVENTS["anthropic"]).replace(b"data:", b"event: x\ndata:")),
    Sample("anthropic", "many-lines", MESSAGES, sse(EVENTS["anthropic"]).replace(b', "i', b',\ndata: "i')),
    Sample("anthropic", "done", MESSAGES, sse([*EVENTS["anthropic"][:-1], "[DONE]"])),
    Sample("anthropic", "vertex", _VERTEX + ":streamRawPredict", sse(EVENTS["anthropic"])),
    Sample("anthropic", "bedrock", "/model/us.anthropic.m%3A0/invoke", _MESSAGE),
    Sample(
        "anthropic",
        "bedrock-stream",
        "/model/anthropic.m/invoke-with-response-stream",
        aws_chunks(EVENTS["anthropic"]),
    ),
    Sample("gemini", "json", "/v1/models/m:generateContent", spell(parts({"text": TEXT}, *GEMINI_CALLS))),
    Sample("gemini", "sse", GEMINI + "?alt=sse", sse(EVENTS["gemini"], b"\r\n\r\n")),
    Sample("gemini", "array", GEMINI, json.dumps(EVENTS["gemini"], indent=1).encode()),
    Sample("gemini", "partial", GEMINI, sse(EVENTS["gemini-partial"])),
    Sample("gemini", "wrapped", GEMINI, sse({"response": event} for event in EVENTS["gemini"])),
    Sample("gemini-interactions", "json", INTERACTIONS, spell(interaction(_OUTPUT, *STEPS))),
    Sample("gemini-interactions", "sse", INTERACTIONS, sse(EVENTS["interactions"])),
    Sample("gemini-interactions", "outputs", INTERACTIONS, sse(EVENTS["interactions-outputs"])),
    Sample("ollama", "json", "/api/chat", spell(ollama(True, content=TEXT, tool_calls=FUNCTIONS))),
    Sample("ollama", "lines", "/api/chat", lines(EVENTS["ollama"])),
    Sample("bedrock-converse", "json", "/model/m/converse", spell(_CONVERSE | BEDROCK_USAGE)),
    Sample("bedrock-converse", "stream", "/model/m/converse-stream", aws(EVENTS["bedrock"])),
]
