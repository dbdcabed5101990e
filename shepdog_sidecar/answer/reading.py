"""From a run's stdout, and the model's text stored with it, to the agent's claim."""

import json
from dataclasses import dataclass

from shepdog_sidecar.answer import envelopes
from shepdog_sidecar.answer.literals import parse_whole
from shepdog_sidecar.answer.output import Output, undeclared
from shepdog_sidecar.claim import Claim, Reader, declared_claim, find_message, read_claim, read_message

_SENTENCE_WORDS = 4
_NOT_IN_OUTPUT = "the agent's message cannot be found in its output: name its place with --answer-from"
_NOT_FROM_MODEL = "the model gave no final text, which --answer-from model needs"


@dataclass(frozen=True)
class Answer:
    claim: Claim
    # Where the answer may state its value, the likeliest place first.
    messages: tuple[str, ...] = ()
    # Where it came from, as words that can follow "from". They may hold a key that the agent printed.
    source: str = ""
    # Why there is none, fit to be a verdict's reason. The claim is then `unclear`.
    missing: str = ""


def read_answer(stdout: str, stored: str | None, answer_from: str, task: str, reader: Reader) -> Answer:
    """`stored` is what `Transcript.answer` gave when the run was sealed."""

    def known(message: str, source: str) -> Answer:
        claim = read_message(message, task, reader)
        messages = (claim.message, undeclared(message)) if claim.declared else (claim.message,)
        return Answer(claim, messages, source)

    if answer_from == "model":
        return known(stored, "the model's last text") if stored else _missing(_NOT_FROM_MODEL)
    if answer_from.startswith("json:"):
        path = answer_from.removeprefix("json:")
        if text := _at_path(Output(stdout).values, path):
            return known(text, f"{path} in stdout")
        return _missing(f"the agent's output has nothing at --answer-from {answer_from}")

    output = Output(undeclared(stdout))
    if claim := declared_claim(stdout):
        # The value may be in the declaration, or in the message before it.
        before = stored or (output.last_message.text if output.last_message else find_message(output.prose()))
        return Answer(claim, (claim.message, before), "the outcome declared on the last line")
    if stored:
        return known(stored, "the model's last text, which stdout holds")
    if message := output.last_message:
        return known(message.text, f"{'.'.join(message.path)} in stdout")
    return _from_prose(output, task, reader)


def _from_prose(output: Output, task: str, reader: Reader) -> Answer:
    unread = [part.value for part in output.ending if part.is_envelope]
    # Words that nothing gives to a tool or to the user may be the message, and they came after the prose.
    if None in unread or any(_is_sentence(text) for _, text in envelopes.texts(unread)):
        return _missing(_NOT_IN_OUTPUT)
    claim = read_claim(output.prose(), task, reader)
    if unread and claim.outcome == "none":
        return _missing(_NOT_IN_OUTPUT)
    return Answer(claim, (_without_data(claim.message),), "the end of stdout" if claim.message else "")


def _without_data(message: str) -> str:
    """Where an object speaks in a sentence, what is nested beside that may be a tool's result."""
    value = parse_whole(message)
    if not isinstance(value, dict) or not any(map(_is_sentence, value.values())):
        return message
    said = {key: item for key, item in value.items() if not isinstance(item, dict | list)}
    return json.dumps(said, ensure_ascii=False)


def _is_sentence(value: object) -> bool:
    return isinstance(value, str) and len(value.split()) >= _SENTENCE_WORDS


def _missing(reason: str) -> Answer:
    return Answer(Claim("unclear", "", "", declared=False), missing=reason)


def _at_path(values: list[object], path: str) -> str:
    """What the last value that has this path holds there."""
    for value in reversed(values):
        for step in path.split("."):
            if isinstance(value, list):
                places = {str(at): at for at in range(-len(value), len(value))}
                value = value[places[step]] if step in places else None
            else:
                value = value.get(step) if isinstance(value, dict) else None
        if value is not None:
            return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return ""
