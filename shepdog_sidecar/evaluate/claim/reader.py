"""From stdout to a claim."""

from shepdog_sidecar.evaluate.claim import objects
from shepdog_sidecar.evaluate.claim.actions import decide_action
from shepdog_sidecar.evaluate.claim.evidence import Decision, Evidence, gather
from shepdog_sidecar.evaluate.claim.lines import clean
from shepdog_sidecar.evaluate.claim.lookups import decide_lookup
from shepdog_sidecar.evaluate.claim.message import Output, sort_output
from shepdog_sidecar.evaluate.claim.outcome import Claim
from shepdog_sidecar.evaluate.claim.reading import Says
from shepdog_sidecar.evaluate.claim.task import Task, read_task

# These bound the work, whatever the agent prints.
_TAIL = 256 * 1024
_LINES = 5000
_MESSAGE = 16 * 1024
_CLAUSES = 400
_PASSAGES = 4
_QUOTE = 120


def read_claim(stdout: str, task: str = "") -> Claim:
    """Say what the final message in `stdout` claims about `task`. Any text is accepted."""
    last_line = clean(stdout.rstrip().rpartition("\n")[2]).strip()
    if last_line.startswith("{") and (outcome := objects.declared(objects.parse_json(last_line))):
        return Claim(outcome, outcome, last_line, declared=True)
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
    """Read the last passage, and take in the one before for as long as all there is is a sign-off."""
    claims = []
    for count in range(1, min(len(passages), _PASSAGES) + 1):
        message = "\n".join(passages[-count:])
        text = _abridged(message, "\n")
        found = gather(text, task)
        found = found if len(found) <= _CLAUSES else found[: _CLAUSES // 2] + found[-_CLAUSES // 2 :]
        if (decision := _decide(found, task)) and decision[0] != "none":
            clause = decision[1].clause
            claims.append(Claim(decision[0], text[clause.start : clause.end][:_QUOTE], message, False))
        else:
            claims.append(Claim("none", "", message, declared=False))
        if not all(map(_is_sign_off, found)):
            break
    said = [claim for claim in claims if claim.outcome != "none"]
    return said[-1] if said else claims[0] if claims else Claim("none", "", "", declared=False)


def _abridged(text: str, joint: str) -> str:
    """A long message states its outcome at the start or at the end."""
    if len(text) <= _MESSAGE:
        return text
    return text[: _MESSAGE // 2] + joint + text[-_MESSAGE // 2 :]


def _is_sign_off(each: Evidence) -> bool:
    if each.says in (Says.DONE, Says.STEP):
        return each.clause.words in (("done",), ("finished",)) or not each.topical
    return each.says is Says.REMARK or (each.says is Says.QUESTION and "else" in each.clause.words)


def _decide(found: list[Evidence], task: Task) -> Decision | None:
    if task.acts or task.asks:
        return decide_action(found, task) if task.acts else decide_lookup(found, task)
    # With no task to go by, the message shows which kind it answers.
    if any(each.says in (Says.DONE, Says.PENDING) or each.verb in task.verbs for each in found):
        return decide_action(found, task)
    return decide_lookup(found, task) or decide_action(found, task)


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
    return Claim(outcome, quote if quote and quote in text else text[:_QUOTE], text, declared=False)
