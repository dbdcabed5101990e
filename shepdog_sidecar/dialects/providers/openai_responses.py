"""The OpenAI Responses API."""

from shepdog_sidecar.dialects.calls import Call, Calls
from shepdog_sidecar.dialects.dialect import Dialect
from shepdog_sidecar.dialects.texts import Texts
from shepdog_sidecar.dialects.usage import UsageKeys
from shepdog_sidecar.dialects.values import Json, count, label, obj, objects, text

_TERMINAL = ("response.completed", "response.incomplete", "response.failed", "response.done")
_ITEM_EVENTS = ("response.output_item.added", "response.output_item.done")
_DELTAS = (
    "response.function_call_arguments.delta",
    "response.custom_tool_call_input.delta",
    "response.mcp_call_arguments.delta",
)
# Any other `*_call` is the provider's own, unless its `execution` says otherwise.
_CLIENT_CALLS = (
    "function_call",
    "custom_tool_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "computer_call",
)
_ARGUMENT_KEYS = ("arguments", "input", "action", "actions", "operation")
# What is left of an item that has none of those keys, without these, is what the model asked for.
_NOT_ARGUMENTS = frozenset(
    {"id", "call_id", "type", "name", "status", "execution", "caller", "created_by", "agent", "namespace"}
    | {
        "output",
        "outputs",
        "result",
        "results",
        "error",
        "container_id",
        "pending_safety_checks",
        "fingerprint",
    }
)


class OpenAiResponses(Dialect):
    name = "openai-responses"
    post_paths = ("/responses", "/responses/compact")
    # A background response is fetched, calls and all.
    get_paths = ("/responses/resp_[^/]+",)
    usage_keys = UsageKeys(
        "input_tokens",
        "output_tokens",
        "total_tokens",
        cache_read=("input_tokens_details.cached_tokens",),
        cache_written=("input_tokens_details.cache_write_tokens",),
        thinking=("output_tokens_details.reasoning_tokens",),
    )

    def __init__(self) -> None:
        super().__init__()
        self._by_index: dict[int | None, Call] = {}
        self._by_id: dict[str, Call] = {}
        # Text comes in deltas, in finished items and in the last event, and a server may leave any out.
        self._item_texts = Texts()
        self._last_texts = Texts()

    @staticmethod
    def recognises(event: Json) -> bool:
        kind = label(event.get("type"))
        if kind.startswith("response."):
            response = obj(event.get("response"))
            return bool(
                event.keys() & {"output_index", "item"}
                or response.keys() & {"object", "model", "output", "usage"}
                or (kind == "response.created" and label(response.get("id")).startswith("resp"))
            )
        if event.get("object") in ("response", "response.compaction"):
            return "output" in event or "model" in event
        return any(
            item.get("type") in ("message", "reasoning", "function_call")
            for item in objects(event.get("output"))
        ) and ("model" in event or "usage" in event)

    def feed(self, event: Json) -> None:
        kind = event.get("type")
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            self.texts.append(count(event.get("output_index")), event.get("delta"))
        elif kind in _DELTAS:
            if call := self._find(event, event.get("item_id")):
                call.append(event.get("delta"))
        elif kind == "response.function_call_arguments.done":
            if (call := self._find(event, event.get("item_id"))) and event.get("arguments"):
                call.set(event["arguments"])
        elif kind in _ITEM_EVENTS:
            self._item(event, obj(event.get("item")), added=kind == _ITEM_EVENTS[0])
        elif kind is None:
            self._response(event)
        else:
            self._response(obj(event.get("response")))
            self.finished = kind in _TERMINAL
            self.failed = self.failed or kind == "response.failed"

    def final_texts(self) -> Texts:
        return self._last_texts or self.texts or self._item_texts

    def _find(self, event: Json, item_id: object) -> Call | None:
        # Some gateways give every item the index 0; others draw a new id for every event.
        return self._by_id.get(label(item_id)) or self._by_index.get(count(event.get("output_index")))

    def _item(self, event: Json, item: Json, *, added: bool) -> None:
        if not added:
            self._item_texts.add(_message_text(item))
        if not _is_call(item):
            return
        index, call_id = count(event.get("output_index")), label(item.get("call_id"))
        call = self._find(event, item.get("id"))
        if call and call_id and call.id and call.id != call_id:
            call = self._by_index.get(index)
            call = call if call and call.id == call_id else None
        # An item with no index of its own that was never announced cannot be an earlier one.
        if call is None or added or (index is None and not call_id and not item.get("id")):
            call = self._by_index[index] = self._add(item)
        _fill(call, item)

    def _response(self, response: Json) -> None:
        self.note_model(response.get("model"))
        self.usage.note(response.get("usage"))
        if response:
            self._last_texts = Texts()
            for item in objects(response.get("output")):
                self._last_texts.add(_message_text(item))
        items = [item for item in objects(response.get("output")) if _is_call(item)]
        # The last event repeats the output, but some servers leave it empty.
        if items and len(items) >= len(self.calls):
            self.calls, self._by_index, self._by_id = Calls(), {}, {}
            for item in items:
                _fill(self._add(item), item)

    def _add(self, item: Json) -> Call:
        call = self.calls.add(None)
        if item_id := label(item.get("id")):
            self._by_id[item_id] = call
        return call


def _is_call(item: Json) -> bool:
    return label(item.get("type")).endswith("_call") or item.get("type") == "program"


def _message_text(item: Json) -> str:
    if item.get("type") != "message" or item.get("role", "assistant") != "assistant":
        return ""
    return "".join(text(part.get("text") or part.get("refusal")) for part in objects(item.get("content")))


def _fill(call: Call, item: Json) -> None:
    call.rename(item.get("name") or call.name or item["type"])
    call.server = _run_by_provider(item)
    call.id = label(item.get("call_id")) or call.id or (label(item.get("id")) if call.server else "")
    arguments = next((item[key] for key in _ARGUMENT_KEYS if item.get(key) is not None), None)
    if arguments is None and item["type"] not in _CLIENT_CALLS:
        arguments = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS}
    if arguments not in (None, ""):
        call.set(arguments)


def _run_by_provider(item: Json) -> bool:
    if item.get("execution") in ("client", "server"):
        return bool(item["execution"] == "server")
    if item["type"] == "shell_call":
        return label(obj(item.get("environment")).get("type")).startswith("container")
    if item["type"] == "video_read_call":
        return bool(item.get("file_id"))
    if item["type"] == "custom_tool_call":
        # xAI reports the searches of X that it ran as custom calls.
        return label(item.get("call_id")).startswith("xs_") and label(item.get("name")).startswith("x_")
    return item["type"] not in _CLIENT_CALLS
