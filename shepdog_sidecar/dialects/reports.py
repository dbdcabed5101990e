"""What an agent tells its model of a tool's run, under the wrappings that agents put round it."""

import re

from shepdog_sidecar.dialects.values import BROKEN, Json, obj, parse

# A block in a list in a string in a block: real wrappings go no deeper than half of this.
_LAYERS = 12
# A report says how things went at its start or at its end.
_ENDS = 16 * 1024
_MAX_VALUES = 5000

_TEXT_BLOCKS = ("text", "input_text", "output_text")
_LONE_KEYS = (["text"], ["json"], ["result"], ["output"], ["return_value"], ["content"])
# Codex puts a few lines of its own above what the tool gave.
_HEADER = re.compile(
    r"((?:(?:Chunk ID|Wall time|Exit code|Process (?:exited|running)|Original token|Total output)"
    r"[^\n]*+\n){1,8})Output:\n?"
)
_EXIT = re.compile(
    r"^\W{0,3}(?:(?:process |command )?(?:exited|failed|finished) with (?:exit )?(?:code|status)"
    r"|exit[ _]code)\W{1,3}0*[1-9]",
    re.IGNORECASE | re.MULTILINE,
)
_FAILURE = re.compile(
    r"\s*+(?:<(?:tool_use_)?error>|(?i:error)(?::| (?:executing|invoking|calling|running|in|while)\b)"
    r"|MCP (?:tool )?(?:call )?error|(?i:an error occurred while|tool (?:call |execution )?(?:failed|error))"
    r"|(?:\w++\.)*+\w{0,40}(?:Error|Exception)[:(]|Traceback \(most recent call last\))"
)
_RETRY_PROMPTS = (
    "Please fix your mistakes.",
    "Please fix the error and try again.",
    "Fix the errors and try again.",
)

_TROUBLE_WORDS = (
    r"errors?|exceptions?|fail(?:s|ed|ures?)?|refus(?:ed|al)|denied|declined|rejected"
    r"|forbidden|unauthori[sz]ed|unavailable|unable|invalid|insufficient|exceeded"
    r"|timed[ _-]?out|timeout|dry[ _-]?run|queued|pending"
)
_TROUBLE = re.compile(
    rf"(?<![a-z])(?:{_TROUBLE_WORDS}|cannot|(?:could|did|was|can)n['’]?t|can['’]t"
    r"|(?:could|did|was|were) not|not[ _-](?:\w{1,20}ed|sent|found|made|done|paid)"
    r"|too many requests|bad (?:request|gateway)"
    r"|(?:http(?:/[\d.]{1,3})?|status|code)\W{1,4}[45]\d\d)(?![a-z\d])"
    r"|\b[45]\d\d (?:conflict|gone|unprocessable|payment required)"
)
_NO_TROUBLE = re.compile(
    rf"\b(?:no|0|zero|without)(?: any)? (?:{_TROUBLE_WORDS})"
    rf"""|(?:{_TROUBLE_WORDS})["']? ?[:=] ?(?:none|null|false|0\b|\[\]|\{{\}}|''|"")"""
)
_FALSE_FLAG = re.compile(
    r"""\b(?:ok|success\w{0,3}|sent|paid|done|accepted|confirmed|created|delivered|executed|processed|refunded)"""
    r"""["']? ?[:=] ?false"""
)


def unwrap(content: object) -> tuple[object, bool]:
    """What the tool returned, and whether the report plainly says that it failed. Raises OverCap."""
    failed = False
    for _ in range(_LAYERS):
        if isinstance(content, str):
            inner, says_failed = _in_text(content)
        elif isinstance(content, dict):
            inner, says_failed = _in_object(content)
        else:
            inner, says_failed = _in_blocks(content)
        failed = failed or says_failed
        if inner is content:
            break
        content = inner
    return content, failed


def _in_text(text: str) -> tuple[object, bool]:
    if header := _HEADER.match(text):
        return text[header.end() :], bool(_EXIT.search(header[1]))
    if text.lstrip().startswith(("{", "[")) and (value := parse(text)) is not BROKEN:
        return value, False
    # Only the first and the last line are the agent's own: those between may be a file that was read.
    start, end = text[:200].partition("\n")[0], text[-200:].rstrip().rpartition("\n")[2]
    failed = _FAILURE.match(text, 0, 200) or _EXIT.match(start) or _EXIT.match(end)
    return text, bool(failed) or end.endswith(_RETRY_PROMPTS)


def _in_object(fields: Json) -> tuple[object, bool]:
    if fields.get("type") in _TEXT_BLOCKS and "text" in fields:
        return fields["text"], False
    if list(fields) in _LONE_KEYS:
        return next(iter(fields.values())), False
    flagged = fields.get("isError") is True or fields.get("is_error") is True
    if isinstance(fields.get("content"), list) and fields.keys() & {
        "isError",
        "is_error",
        "structuredContent",
    }:
        return fields["content"] or fields.get("structuredContent"), flagged
    ending = obj(fields.get("outcome") or fields.get("metadata")) or fields
    code = ending.get("exit_code", ending.get("returncode"))
    if fields.keys() & {"stdout", "output"} and (isinstance(code, int) or ending.get("type") == "timeout"):
        return fields.get("stdout") or fields.get("output") or fields.get("stderr", ""), code != 0
    return fields, flagged


def _in_blocks(content: object) -> tuple[object, bool]:
    if not (isinstance(content, list) and content and all(map(_is_block, content))):
        return content, False
    # An image or a file says nothing that is read here.
    opened = [_in_object(block) for block in content if not _is_media(block)]
    failed = any(failed for _, failed in opened)
    values = [value for value, _ in opened]
    if len(values) == 1:
        return values[0], failed
    return "\n".join(map(str, values)) if all(isinstance(each, str) for each in values) else values, failed


def _is_block(item: object) -> bool:
    block = obj(item)
    is_text = block.get("type") in _TEXT_BLOCKS or list(block) in (["text"], ["json"])
    return is_text or _is_media(block) or {"stdout", "outcome"} <= block.keys()


def _is_media(block: Json) -> bool:
    return block.get("type") in ("image", "input_image", "input_file") or list(block) == ["image"]


def mentions_trouble(value: object) -> bool:
    """Whether a reader of this value had been told that something went wrong, or was not carried out."""
    pending: list[tuple[str, object]] = [("", value)]
    lines: list[str] = []
    for key, item in pending:
        if isinstance(item, dict | list):
            children = item.items() if isinstance(item, dict) else ((key, each) for each in item)
            pending += (child for _, child in zip(range(_MAX_VALUES - len(pending)), children, strict=False))
            lines.append(key if item else "")
        elif item != "":
            lines.append(f"{key[:80]}: {item}")
    text = "\n".join(lines)
    ends = text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}"
    said = _NO_TROUBLE.sub("", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", ends).lower())
    return bool(_TROUBLE.search(said) or _FALSE_FLAG.search(said))
