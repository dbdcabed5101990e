"""Tell the lines that an agent says from the lines that its machinery prints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from shepdog_sidecar.claim import objects


class Kind(Enum):
    PROSE = auto()
    #: The first line of a turn: `Final Answer:`, `Assistant:` and the like, with the label taken off.
    TURN = auto()
    #: A log line, a banner, a traceback, a step of a tool loop or a labelled response.
    NOISE = auto()
    #: A bare `Error: …`, which is an echo if a message is there too and a script's last word if not.
    ERROR = auto()
    #: A JSON or Python value, or a fenced block, with all of its lines.
    DATA = auto()


@dataclass(frozen=True)
class Line:
    kind: Kind
    text: str


# Patterns see only this much of a line, which bounds their backtracking.
_HEAD = 240

_ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]{0,40}[ -/]?[@-~]|\][^\x07\x1b\n]{0,400}(?:\x07|\x1b\\))"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff\u200b]"
)
_FRAME = "".join(map(chr, range(0x2500, 0x2580)))
_LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL|DBG|INF|WRN|ERR)"
_RESPONSE = r"(?:response|resp|reply|body|payload|returned|replied|responded|answered|received|got)"

_FINAL = re.compile(
    r"(?<!the )\bfinal[ _](?:answer|output|response|result|message)(?: \(\w+\))?\**\s?[:=]\**"
    r"|^\W*final answer\W*$",
    re.I,
)
_SPEAKERS = r"(?:assistant|agent|ai|bot|model|claude|final|answer|agent (?:response|output|reply|says))"
_SPEAKER = re.compile(rf"^\W{{0,3}}(?:\[{_SPEAKERS}\]:?|{_SPEAKERS}\s?[:>]\**)|^=+ ai message =+", re.I)
_HIDDEN = re.compile(r"<(think|thinking|reasoning|scratchpad|tool_call|tool_use|tool_result|tool_response)>")
_ERROR = re.compile(r"(?:error|fatal|\w*(?:Error|Exception)):\s|\[(?:error|fatal)\]\s", re.I)
# Python prints the line of source that warned under its warning.
_WARNING = re.compile(r"\S+:\d+: \w*Warning:")
_STEP = re.compile(
    r"(?:#+ )?(?:Thought|Action Input|Observations?|Tool (?:Input|Output|Calls)|Execution logs):"
    r"|=+ (?:Tool|Human) Message =+"
)
_LOG = re.compile(
    "|".join(
        [
            r"[\[(]?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d",
            r"\[?\d\d:\d\d:\d\d|\[\d{4}-\d\d-\d\d[^\]]*\]|\[ *\+?\d+[.:]\d+s?\]|[IWEF]\d{4} \d\d:",
            r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d",
            rf"(?:\S+ +(?:[-|] )?){{0,2}}[\[(]?{_LEVEL}\b(?:[\]:)]| +[-|]| +\w)",
            r"(?i:debug|info|trace|warn|log):|[Ww]arning:(?!.*\. I\b)"
            r"|npm (?:WARN|ERR|notice)|\w+Warning:",
            r"\[(?!(?:[A-Z][a-z']+ ){1,3}[A-Z][a-z]+\]$)"
            r"(?!(?i:x|ok|done|success|pass|fail|failed|failure|result|summary)\])[A-Za-z][^\]]{1,70}\](?!\()",
            r"\[\d+/\d+\]|\"?[a-z_]+\"?: (?i:true|false|null),?$|\"\w+\": ",
            r"[<>=-]{0,3}[→←]? ?(?:GET|POST|PUT|PATCH|DELETE|HEAD) +(?:/|https?:|\S+/)|(?:< )?HTTP/\d",
            r"HTTP Request:|HTTP \d{3}\W*$|[1-5]\d\d (?:OK|Accepted|Created)$|(?:->|<-|[→←]) ?\d{3}\b",
            r"\$ \w|\+ [a-z]+ -|>>> |[a-z]{2,10}: (?:cannot|\(\d+\))|at \S+ \(.*:\d+\)$",
            r"(?:[\w.-]+=(?:\"[^\"]*\"|[^\s\"]*)(?: +|$)){2}|(?:[a-z_.:]+ ){1,2}(?:[\w.]+=\S+(?: +|$)){2}",
            r".*(?:\d%\||[█▓░]{3}|\[[=#>. -]{6,}\]|\dit/s)|[\u2800-\u28ff]",
            r"> (?:Entering|Finished) |Invoking: |Out(?: - [\w ]+)?: |Action: \w+$|[⏺●⎿🔧] ",
            r"(?i:\W{0,4}(?:(?:calling|using|running|executing) tool|tool[ _]?(?:call|result|use|response)?\b"
            r" ?[\w.]* ?[:(>]|function[ _]call|(?:user|human|system|thinking): ))",
            r"(?i:(?!#|\*\*)\W{0,4}(?:step|turn|iteration) \d+(?:/\d+)?\W*$)",
            r"\W{0,4}(?:Crew|Task|Agent) (?:Execution|Completion|Completed|Started|Final Answer)$",
            r"\W{0,4}(?:Crew: |# (?:Agent|Task): |## (?:Task|Using tool): |RunResult:|Last agent: )",
            r"- (?:Last agent:|\d+ (?:new item|raw response|\w+ guardrail))|\(See `RunResult`",
            r"(?i:\W{0,4}(?:(?:total |input |output |prompt |completion )?tokens?(?: used| usage)?|usage"
            r"|elapsed(?: time)?|latency|trace(?: id)?|exit code|run id|session(?: id)?) ?[:=])",
            r"(?i:.*\b\d[\d,]* (?:\w+ )?tokens\W*$|(?:total )?cost(?: \(usd\))?: \$0\.\d{3})",
            r"(?i:(?:process |agent |run )?(?:exited|finished) (?:with (?:exit )?code|in \d))",
            r"(?i:(?:session|connection|client|browser) closed\W*$|shutting down|cleaning up\W*$)",
            r"(?i:\W{0,4}(?:\w+ing\b[^.!?]{0,120}(?:\.\.\.|…)$|retrying\b))",
            rf"(?i:(?:[\w/]+ ){{0,3}}{_RESPONSE}(?: \w+| ?\(\d+\))?\s?(?::|->|=) ?"
            rf"(?:\d{{3}}\b|<|b?['\"]?[{{\[]))",
        ]
    )
)
_LABELLED_VALUE = re.compile(r"(?:[\w/.<>()→←-]{1,30}:? ){1,4}(?=\{|\[\{)")
_ECHO_LABEL = re.compile(rf"\b(?:{_RESPONSE}|said|says|output|logs?)\b.{{0,30}}:\W*$", re.I)


def clean(text: str) -> str:
    """Remove colour codes and other controls."""
    return _ESCAPES.sub("", text)


def announces_echo(line: str) -> bool:
    """Whether the line introduces a service's words, as `The API returned:` does."""
    return bool(_ECHO_LABEL.search(line[-_HEAD:]))


def classify(text: str) -> Iterator[Line]:
    """Give each line of `text` its kind; a value that spans lines comes as one."""
    # A terminal shows only what follows the last carriage return.
    lines = [line.rstrip().rpartition("\r")[2] for line in clean(text).split("\n")]
    index = 0
    while index < len(lines):
        line, index = _take(lines, index)
        yield line


def _take(lines: list[str], index: int) -> tuple[Line, int]:
    raw = lines[index]
    text = raw.strip(_FRAME + " \t")
    head = text[:_HEAD]
    after = index + 1
    if not text:
        return Line(Kind.PROSE, ""), after
    if text.startswith("```"):
        end = next((n for n in range(after, len(lines)) if lines[n].lstrip().startswith("```")), None)
        if end is None:
            return Line(Kind.PROSE, ""), after
        return Line(Kind.DATA, "\n".join(lines[after:end])), end + 1
    if objects.opens(head):
        end = _value_end(lines, index)
        value, rest = objects.split("\n".join(lines[index:end]).strip())
        return (Line(Kind.PROSE, rest) if rest else Line(Kind.DATA, value)), end
    if found := _HIDDEN.match(head):
        return _past_tag(lines, index, f"</{found[1]}>")
    if head.startswith("Traceback (most recent call last)"):
        while after < len(lines) and lines[after].startswith((" ", "\t")):
            after += 1
        return Line(Kind.NOISE, text), after + 1
    if _WARNING.match(head):
        return Line(Kind.NOISE, text), after + "".join(lines[after : after + 1]).startswith("  ")
    if found := _FINAL.search(head) or _SPEAKER.match(head):
        return Line(Kind.TURN, text[found.end() :].strip()), after
    if _STEP.match(head):
        return Line(Kind.NOISE, text), _step_end(lines, index)
    if _ERROR.match(head):
        return Line(Kind.ERROR, text), _value_end(lines, index)
    # A title set in a frame's edge is a banner; a line inside the frame is not.
    if _LOG.match(head) or raw.lstrip()[:2].strip(_FRAME) == "" or _is_labelled_value(text):
        return Line(Kind.NOISE, text), _value_end(lines, index)
    return Line(Kind.PROSE, text), after


def _past_tag(lines: list[str], index: int, closing: str) -> tuple[Line, int]:
    """Skip a model's reasoning or a tool's block; what follows the closing tag starts a turn."""
    for end in range(index, len(lines)):
        if closing in lines[end]:
            return Line(Kind.TURN, lines[end].rpartition(closing)[2].strip()), end + 1
    return Line(Kind.NOISE, lines[index]), len(lines)


def _is_labelled_value(text: str) -> bool:
    found = _LABELLED_VALUE.match(text)
    if not found or not text.endswith(("{", "}", "]")):
        return False
    # In `Email sent: {…}` the label is the claim.
    return not re.search(r"(?i)\b(?:\w{2,}ed|sent|paid|done|success\w*|not|stock|found)\b", found[0])


def _value_end(lines: list[str], index: int) -> int:
    """The index after the value that the line leaves open, or after the line if it leaves none."""
    depth = objects.depth(lines[index])
    index += 1
    while depth > 0 and index < len(lines) and lines[index].startswith((" ", "\t", "}", "]", '"', "'")):
        depth += objects.depth(lines[index])
        index += 1
    return index


def _step_end(lines: list[str], index: int) -> int:
    """Only a label alone on its line owns the next one: agents print their answer right under a step."""
    if lines[index].endswith((":", "=")) and index + 1 < len(lines):
        following = lines[index + 1][:_HEAD]
        if not _FINAL.search(following):
            index += 1
    return _value_end(lines, index)
