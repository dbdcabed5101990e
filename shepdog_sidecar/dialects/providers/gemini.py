"""Gemini's generateContent: direct, on Vertex, and inside Code Assist's wrapper."""

import re
from typing import Any

from shepdog_sidecar.dialects.calls import Allowance, Call
from shepdog_sidecar.dialects.dialect import Dialect
from shepdog_sidecar.dialects.limits import MAX_DEPTH, VALUE_CAP, OverCap
from shepdog_sidecar.dialects.usage import UsageKeys
from shepdog_sidecar.dialects.values import Json, count, obj, objects, text

_VERBS = ":(?:generateContent|streamGenerateContent)"
_STEP = re.compile(r"""\[(\d{1,9})\]|\['([^']*)'\]|\["([^"]*)"\]|\.([^.\[]+)""")
# About what Python needs to keep one step of a path.
_STEP_COST = 128


class Gemini(Dialect):
    name = "gemini"
    post_paths = (f"/models/(?P<model>[^/]+){_VERBS}", _VERBS)
    usage_keys = UsageKeys(
        "promptTokenCount",
        "candidatesTokenCount",
        "totalTokenCount",
        cache_read=("cachedContentTokenCount",),
        thinking=("thoughtsTokenCount",),
        thinking_apart=True,
    )

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[int, _PartialArguments] = {}
        self._partial: list[_PartialArguments] = []

    @staticmethod
    def recognises(event: Json) -> bool:
        event = obj(event.get("response")) or event
        return bool(event.keys() & {"usageMetadata", "promptFeedback"}) or any(
            "finishReason" in candidate or "parts" in obj(candidate.get("content"))
            for candidate in objects(event.get("candidates"))
        )

    def feed(self, event: Json) -> None:
        event = obj(event.get("response")) or event
        self.note_model(event.get("modelVersion"))
        self.usage.note(event.get("usageMetadata"))
        # There is no terminal event: usage, or another candidate, can follow a `finishReason`.
        self.stopped = self.stopped or "blockReason" in obj(event.get("promptFeedback"))
        for candidate in objects(event.get("candidates")):
            self.stopped = self.stopped or bool(candidate.get("finishReason"))
            for part in objects(obj(candidate.get("content")).get("parts")):
                self._part(count(candidate.get("index")) or 0, part)

    def final_calls(self) -> list[Call]:
        for partial in self._partial:
            partial.finish()
        return self.calls.standing()

    def _part(self, candidate: int, part: Json) -> None:
        if isinstance(function := part.get("functionCall"), dict):
            self._function(candidate, function)
        elif code := obj(part.get("executableCode")):
            arguments = {key: value for key, value in code.items() if key != "id"}
            self.calls.add("code_execution", arguments, id=code.get("id"), server=True)
        elif tool := obj(part.get("toolCall")):
            name = tool.get("toolName") or tool.get("toolType") or "tool_call"
            self.calls.add(name, tool.get("args"), id=tool.get("id"), server=True)
        elif not (candidate or part.get("thought")):
            self.texts.append(len(self.calls), part.get("text"))

    def _function(self, candidate: int, function: Json) -> None:
        partial = self._open.pop(candidate, None)
        name, call_id = text(function.get("name")), text(function.get("id"))
        # Only a call's first part is named, unless its id shows that a later one repeats the name.
        if name and not (partial and call_id and partial.call.id == call_id):
            call = self.calls.add(name, function.get("args"), id=call_id)
            partial = _PartialArguments(call, self.calls.allowance)
            self._partial.append(partial)
        elif partial is None:
            return
        elif function.get("args"):
            partial.call.set(function["args"])
        pieces = objects(function.get("partialArgs"))
        for piece in pieces:
            partial.add(piece)
        if function.get("willContinue") or any(piece.get("willContinue") for piece in pieces):
            self._open[candidate] = partial


class _PartialArguments:
    """Arguments that arrive as values at JSON paths, the strings among them in pieces."""

    def __init__(self, call: Call, allowance: Allowance) -> None:
        self.call = call
        self._allowance = allowance
        self._values: dict[str, object] = {}

    def add(self, piece: Json) -> None:
        path = text(piece.get("jsonPath"))
        if path not in self._values:
            steps = path.count(".") + path.count("[")
            if steps > MAX_DEPTH:
                raise OverCap(VALUE_CAP)
            self._allowance.spend(len(path) + _STEP_COST * (steps + 1))
        if isinstance(string := piece.get("stringValue"), str):
            encoded = string.encode(errors="surrogatepass")
            self._allowance.spend(len(encoded))
            if isinstance(so_far := self._values.get(path), bytearray):
                so_far += encoded
            else:
                self._values[path] = bytearray(encoded)
        elif isinstance(scalar := piece.get("numberValue", piece.get("boolValue")), int | float):
            self._values[path] = scalar
        elif "nullValue" in piece:
            self._values[path] = None

    def finish(self) -> None:
        if not self._values:
            return
        root: dict[str | int, Any] = {}
        for path, value in self._values.items():
            steps = [
                int(index) if index else single or double or plain
                for index, single, double, plain in _STEP.findall(path)
            ]
            if isinstance(value, bytearray):
                value = value.decode(errors="surrogatepass")
            _place(root, ["$", *steps], value)
        self.call.set(root["$"])


def _place(node: Any, steps: list[str | int], value: object) -> None:
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        if isinstance(step, int):
            # Items come in order. An index far past the end must not become an allocation.
            step = min(step, len(node))
            if step == len(node):
                node.append(None)
        else:
            node.setdefault(step, None)
        if following is None:
            node[step] = value
        else:
            kind = list if isinstance(following, int) else dict
            if not isinstance(node[step], kind):
                node[step] = kind()
            node = node[step]
