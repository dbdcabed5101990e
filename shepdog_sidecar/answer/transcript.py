"""What the model said last, held in the sidecar's memory until the run is sealed."""

import json
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from shepdog_sidecar.answer import envelopes
from shepdog_sidecar.answer.literals import STRING, parse_whole, unquote
from shepdog_sidecar.dialects.reading import Reading

# Enough for the answer to outlast the side calls that follow it.
_KEPT = 16
_LABEL_WORDS = 10
_CODE_ANSWER = re.compile(
    rf'\bfinal_answer\(\s*+(?:\w++=)?+(?:"""(.*?)"""|({STRING})|(-?[\d.]++))\s*+\)', re.DOTALL
)
_CODE = re.compile(r"^\s*+final_answer\(", re.MULTILINE)
_REACT_ANSWER = re.compile(r"^\W{0,4}Final Answer\**:\**", re.MULTILINE | re.IGNORECASE)


class Transcript:
    def __init__(self) -> None:
        self._readings: deque[Reading] = deque(maxlen=_KEPT)

    def add(self, reading: Reading) -> None:
        if reading.words or reading.tool_calls:
            # Arguments and results can be large, and only the fact of a call matters here.
            calls = tuple(replace(call, arguments=None) for call in reading.tool_calls[:1])
            self._readings.append(replace(reading, tool_calls=calls, server_tool_calls=(), results=()))

    def answer(self, stdout: str, answer_from: str) -> str | None:
        """The text to store with the run. Neither it nor `stdout` is masked yet."""
        turns = self._main_turns()
        if answer_from == "model":
            return next(_forms(turns[-1]), None) if turns and _is_final(turns[-1]) else None
        if answer_from != "auto" or not turns:
            return None
        # The sidecar starts anew for every run, and one with no model is spared the claim reader's imports.
        from shepdog_sidecar.answer.matching import Holder

        holder = Holder(stdout)
        for turn in reversed(turns):
            for text in _forms(turn):
                if holder.holds(text, is_last=turn is turns[-1], in_a_call=bool(turn.tool_calls)):
                    return text
        return None

    def _main_turns(self) -> list[Reading]:
        turns: list[Reading] = []
        for reading in self._readings:
            if not (turns and _is_side_call(reading, turns[-1])):
                turns.append(reading)
        return turns


def _is_final(reading: Reading) -> bool:
    return reading.words is not None and bool(reading.words.final_arguments or not reading.tool_calls)


def _is_side_call(reading: Reading, before: Reading) -> bool:
    """Whether a response is a title, a label or the like, asked for after the answer and apart from it."""
    if not _is_final(before):
        return False
    # A conversation's prompt only grows.
    prompt, earlier = reading.prompt_tokens, before.prompt_tokens
    if prompt >= earlier and (prompt or reading.model == before.model):
        return False
    if not _is_final(reading):
        return True
    text = next(_forms(reading), "")
    if (value := parse_whole(text)) is not None:
        return not envelopes.message_in(value)
    return len(text.split()) <= _LABEL_WORDS and not text.endswith((".", "!", "。"))


def _forms(reading: Reading) -> Iterator[str]:
    """What an agent may have printed of a response, the likeliest first."""
    if words := reading.words:
        whole = [words.final_arguments, envelopes.join(words.blocks), *words.blocks[1:][-1:]]
        for text in whole:
            if text := _message(
                text.rpartition("</think>")[2].strip(), text is words.final_arguments
            ).strip():
                yield text


def _message(text: str, is_arguments: bool) -> str:
    """The message, out of the protocol in which an agent has its model give it."""
    value = parse_whole(text.removeprefix("```json").strip("`"))
    if isinstance(value, dict):
        if is_arguments and len(value) == 1:
            (only,) = value.values()
            if isinstance(only, str | dict):
                return only if isinstance(only, str) else json.dumps(only, ensure_ascii=False)
        return json.dumps(value, ensure_ascii=False) if value else ""
    if calls := list(_CODE.finditer(text)):
        # Only running the code would tell what an expression gives.
        found = _CODE_ANSWER.match(text, text.index("final_answer(", calls[-1].start()))
        return (found[1] or found[3] or unquote(found[2] or "''")) if found else ""
    return _REACT_ANSWER.split(text)[-1]
