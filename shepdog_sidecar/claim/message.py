"""Find the passages of stdout that could be the final message."""

import re
from dataclasses import dataclass, field

from shepdog_sidecar.claim import objects
from shepdog_sidecar.claim.lines import Kind, Line, announces_echo, classify

_PLAN = re.compile(
    r"(?:(?:first|next|now|ok|okay|sure)[,!.]? )?(?:I['’]ll|I will|I['’]m going to|let me(?! know)|let['’]s)"
    r" (?!not)(?:[^.!?]|\.\w)*[.:…]*$",
    re.I,
)
_ITEM = re.compile(r"(?:[-*•]|\d{1,2}[.)]|#+) ")
_CHEERFUL = re.compile(
    r"\b(?:success\w*|succeeded|sent|paid|done|completed?|delivered|created|saved)\b(?!=)", re.I
)


@dataclass
class Output:
    """Stdout, sorted."""

    #: Runs of prose between other output, in order.
    passages: list[str] = field(default_factory=list)
    #: Values that nothing marks as a service's, printed after the last prose.
    values: list[str] = field(default_factory=list)
    #: A bare error line after the last prose.
    error: str = ""
    #: A log line reads like a claim of success, which an agent may have made through its logger.
    has_logged_claim: bool = False


def sort_output(text: str) -> Output:
    output = Output()
    run: list[str] = []

    def close() -> None:
        if passage := _without_plans(run):
            output.passages.append(passage)
        run.clear()

    for line in map(_unwrapped, classify(text)):
        lead = next((said for said in reversed(run) if said), "")
        if line.kind is Kind.NOISE and _ITEM.match(line.text) and (lead.endswith(":") or _ITEM.match(lead)):
            line = Line(Kind.PROSE, line.text)
        if line.kind is Kind.TURN:
            close()
        if line.kind in (Kind.PROSE, Kind.TURN):
            if line.text:
                output.values.clear()
                output.error = ""
            if line.text or (run and run[-1]):
                run.append(line.text)
        elif line.kind is Kind.DATA:
            if announces_echo(lead):
                continue
            if lead.endswith(":"):
                run.append(line.text)
            output.values.append(line.text)
        else:
            # Output that a message introduces does not end it.
            if not lead.rstrip("*").endswith(":"):
                close()
            output.has_logged_claim |= line.kind is Kind.NOISE and bool(_CHEERFUL.search(line.text))
            if line.kind is Kind.ERROR:
                output.error = line.text
    close()
    return output


def _unwrapped(line: Line) -> Line:
    if line.kind is Kind.TURN and objects.opens(line.text):
        line = Line(Kind.DATA, line.text)
    if line.kind is not Kind.DATA:
        return line
    value = objects.parse(line.text)
    if objects.declared(value):
        return line
    if text := objects.wrapped_text(value):
        return Line(Kind.TURN, text)
    return Line(Kind.NOISE, line.text) if objects.is_log(value) else line


def _without_plans(run: list[str]) -> str:
    """Drop the opening lines that only announce work, if anything is left without them."""
    kept = (index for index, line in enumerate(run) if line and not _PLAN.match(line[:300]))
    return "\n".join(run[next(kept, 0) :]).strip()
