"""From stdout to a claim."""

from shepdog_sidecar.claim import objects
from shepdog_sidecar.claim.clauses import Clause
from shepdog_sidecar.claim.lines import clean
from shepdog_sidecar.claim.message import Output, sort_output
from shepdog_sidecar.claim.model import ends, weigh
from shepdog_sidecar.claim.outcome import Claim
from shepdog_sidecar.claim.stems import words
from shepdog_sidecar.claim.task import Task, read_task

# These bound the work, whatever the agent prints.
_TAIL = 256 * 1024
_LINES = 5000
_MESSAGE = 16 * 1024
_PASSAGES = 4
_QUOTE = 120

_SIGN_OFF = words("""
    all the task job agent run is has ok done finished complete completed exiting bye goodbye thanks thank you
    let me know if need anything else more further help any questions have there can i with do to hope this
    that helps a good great day
""")


def declared_claim(text: str) -> Claim | None:
    """The outcome that the last line declares, if it does. This loads no model."""
    last_line = clean(text.rstrip().rpartition("\n")[2]).strip()
    if last_line.startswith("{") and (outcome := objects.declared(objects.parse_json(last_line))):
        return Claim(outcome, last_line if len(last_line) <= _QUOTE else outcome, last_line, declared=True)
    return None


def read_message(message: str, task: str = "") -> Claim:
    """Say what `message` claims about `task`, where all of it is known to be the agent's own words."""
    if claim := declared_claim(message):
        return claim
    text = clean(_abridged(message, "\n")).replace("\r\n", "\n").rpartition("</think>")[2].strip()
    bare = text.removeprefix("```json").strip("`\n")
    if objects.opens(bare) and objects.parse(bare) is not None:
        return read_claim(bare, task)
    return _read_passages([text], read_task(task))


def read_claim(stdout: str, task: str = "") -> Claim:
    """Say what the final message in `stdout` claims about `task`. Any text is accepted."""
    if declared := declared_claim(stdout):
        return declared
    job = read_task(task)
    output = sort_output(_tail(stdout))
    claim = _read_passages(output.passages, job)
    if output.values and (claim.outcome == "none" or objects.declared(objects.parse(output.values[-1]))):
        claim = _read_value(output, job) or claim
    if claim.outcome == "none" and output.error:
        return Claim("failure", output.error[:_QUOTE], output.error, declared=False)
    return claim


def _tail(stdout: str) -> str:
    """The last lines. Each keeps its start, without which half a log line would pass for prose."""
    kept: list[str] = []
    room = _TAIL
    for line in reversed(stdout.rstrip().rsplit("\n", _LINES)[-_LINES:]):
        kept.append(_abridged(line, " "))
        room -= len(kept[-1])
        if room < 0:
            break
    return "\n".join(reversed(kept))


def _read_passages(passages: list[str], task: Task) -> Claim:
    """Read the last passage that is more than a sign-off, with the sign-offs after it."""
    passages = [_abridged(each, "\n") for each in passages[-_PASSAGES:]]
    last = max((at for at, each in enumerate(passages) if not _is_sign_off(each)), default=0)
    message = "\n".join(passages[last:])
    outcome, clause = weigh(text := "\n".join(passages[last : last + 1]), task)
    if outcome == "none" and text != message:
        # After a mere plan, "Done." is the claim.
        outcome, clause = weigh(text := "\n".join(passages[last + 1 :]), task)
    return Claim(outcome, _quote(text, clause) if clause else "", message, declared=False)


def _is_sign_off(passage: str) -> bool:
    return all(token.text in _SIGN_OFF for token in ends(passage) if token.text[-1:].isalnum())


def _quote(text: str, clause: Clause) -> str:
    sentence = text[clause.sentence]
    return sentence if len(sentence) <= _QUOTE else text[clause.span][:_QUOTE]


def _abridged(text: str, joint: str) -> str:
    """A long message states its outcome at the start or at the end."""
    if len(text) <= _MESSAGE:
        return text
    return text[: _MESSAGE // 2] + joint + text[-_MESSAGE // 2 :]


def _read_value(output: Output, task: Task) -> Claim | None:
    text = output.values[-1]
    value = objects.parse(text)
    if value is None:
        claim = _read_passages(sort_output(text.replace("```", "")).passages, task)
        return claim if not output.passages else None
    outcome, quote = objects.read(value, lookup=not task.acts)
    if outcome == "none":
        return None
    # Among other output, a value that tells of failure may be a service's, which admits nothing.
    if outcome == "failure" and (output.passages or len(output.values) > 1) and not objects.declared(value):
        outcome = "unclear"
    start = 0 if len(text) <= _QUOTE else max(0, text.find(quote))
    return Claim(outcome, text[start : start + _QUOTE], text, declared=False)
