"""OpenAI Chat Completions, the older Completions, and their many look-alikes."""

from shepdog_sidecar.dialects.calls import Call, Calls
from shepdog_sidecar.dialects.dialect import Dialect
from shepdog_sidecar.dialects.texts import Texts
from shepdog_sidecar.dialects.usage import UsageKeys
from shepdog_sidecar.dialects.values import Json, count, label, obj, objects, text

_OBJECTS = ("chat.completion", "chat.completion.chunk", "text_completion")
# The slot of the single `function_call` that came before `tool_calls`.
_LEGACY = -1

_Slot = tuple[int, int | None]


class OpenAiChat(Dialect):
    name = "openai-chat"
    post_paths = ("/chat/completions", r"/(?:v1|fim|deployments/[^/]+)/completions")
    usage_keys = UsageKeys(
        "prompt_tokens",
        "completion_tokens",
        "total_tokens",
        cache_read=(
            "prompt_tokens_details.cached_tokens",
            "prompt_cache_hit_tokens",
            "cache_read_input_tokens",
            "cached_tokens",
        ),
        cache_written=("prompt_tokens_details.cache_write_tokens", "cache_creation_input_tokens"),
        thinking=("completion_tokens_details.reasoning_tokens", "reasoning_tokens"),
    )

    def __init__(self) -> None:
        super().__init__()
        # Some streams repeat the message so far beside each delta, so messages count only without deltas.
        self._in_messages = Calls()
        self._message_texts = Texts()
        self._latest: dict[_Slot, Call] = {}
        self._by_id: dict[tuple[_Slot, str], Call] = {}
        self._executed: dict[_Slot, Call] = {}

    @staticmethod
    def recognises(event: Json) -> bool:
        if event.get("object") in _OBJECTS:
            return True
        if "choices" not in event:
            return False
        return "prompt_tokens" in obj(event.get("usage")) or any(
            "finish_reason" in choice
            or isinstance(choice.get("delta"), dict)
            or obj(choice.get("message")).keys() & {"role", "tool_calls"}
            for choice in objects(event["choices"])
        )

    def feed(self, event: Json) -> None:
        self.note_model(event.get("model"))
        usage = event.get("usage") or obj(event.get("x_groq")).get("usage")
        in_messages = None
        for position, choice in enumerate(objects(event.get("choices"))):
            usage = usage or choice.get("usage")
            self.stopped = self.stopped or bool(choice.get("finish_reason"))
            self.failed = self.failed or choice.get("finish_reason") == "error"
            if (number := count(choice.get("index"))) is None:
                number = position
            if delta := obj(choice.get("delta")):
                self._delta(number, delta)
            if not number:
                self.texts.append(0, _content(delta) or choice.get("text"))
            if message := obj(choice.get("message")):
                if in_messages is None:
                    in_messages = self._in_messages = Calls()
                _read_message(message, in_messages)
                if not number:
                    self._message_texts = Texts()
                    self._message_texts.add(_content(message))
        self.usage.note(usage)

    def final_calls(self) -> list[Call]:
        return self.calls.standing() or self._in_messages.standing()

    def final_texts(self) -> Texts:
        return self.texts or self._message_texts

    def _delta(self, choice: int, delta: Json) -> None:
        for part in objects(delta.get("tool_calls")):
            self._fragment((choice, count(part.get("index"))), label(part.get("id")), *_function(part))
        if legacy := obj(delta.get("function_call")):
            self._fragment((choice, _LEGACY), "", text(legacy.get("name")), legacy.get("arguments"))
        # Groq sends a tool that it ran twice: as it starts, and again with its output.
        for tool in objects(delta.get("executed_tools")):
            slot = (choice, count(tool.get("index")))
            if slot not in self._executed:
                self._executed[slot] = _add_executed(tool, self.calls)

    def _fragment(self, slot: _Slot, call_id: str, name: str, arguments: object) -> None:
        if not (call_id or name or arguments):
            return
        # Mistral spells a missing id this way.
        call_id = "" if call_id == "null" else call_id
        call = self._by_id.get((slot, call_id)) or self._latest.get(slot)
        if call is None or _starts_another(call, slot, call_id, name, arguments):
            call = self.calls.add(name, order=(slot[0], slot[1] or 0))
        elif name != call.name and not call.fragments:
            call.rename(name if name.startswith(call.name) else call.name + name)
        elif not call.name:
            call.rename(name)
        if call_id and not call.id:
            call.id = call_id
            self._by_id[slot, call_id] = call
        self._latest[slot] = self._latest[slot[0], None] = call
        call.append(arguments)


def _starts_another(call: Call, slot: _Slot, call_id: str, name: str, arguments: object) -> bool:
    """Whether a fragment begins a new call, though the slot is taken by `call`."""
    if call_id and call.id:
        # A few servers draw a new id for each nameless piece of one call.
        return call_id != call.id and bool(name or not arguments)
    if not (name and call.name):
        return False
    if name != call.name:
        return bool(call.fragments) or slot[1] is None
    # No id and the same name: only a second object after a whole one is a second call.
    if isinstance(arguments, dict):
        return True
    return text(arguments).startswith("{") and call.is_whole()


def _content(message: Json) -> str:
    content = message.get("content") or message.get("refusal")
    return text(content) or "".join(text(part.get("text")) for part in objects(content))


def _function(call: Json) -> tuple[str, object]:
    function, custom = obj(call.get("function")), obj(call.get("custom"))
    if custom and not (function.get("name") or function.get("arguments")):
        return text(custom.get("name")), custom.get("input")
    return text(function.get("name")), function.get("arguments")


def _read_message(message: Json, calls: Calls) -> None:
    for call in objects(message.get("tool_calls")):
        calls.add(*_function(call), id=None if call.get("id") == "null" else call.get("id"))
    # Gateways that fill both fields mean one call, not two.
    if (legacy := obj(message.get("function_call"))) and not message.get("tool_calls"):
        calls.add(legacy.get("name"), legacy.get("arguments"))
    for tool in objects(message.get("executed_tools")):
        _add_executed(tool, calls)


def _add_executed(tool: Json, calls: Calls) -> Call:
    return calls.add(tool.get("name") or tool.get("type"), tool.get("arguments"), server=True)
