"""What an answer says of itself where it is not one JSON document: XML, a form, a batch, lines or words."""

import re

from shepdog_sidecar.actions import envelope
from shepdog_sidecar.actions.bodies import NOT_JSON, parse_json, parse_pairs
from shepdog_sidecar.actions.echo import Echo
from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.prose import said_in_words

_PREFIX = r"(?:[\w.-]{1,40}+:)?"
_XML_FAULT = re.compile(
    rf"\A\s*+(?:<\?xml[^>]*+>\s*+)?(?:<Error>|<methodResponse>\s*+<fault>)"
    rf"|<{_PREFIX}Body\b[^<>]*+>\s*+<{_PREFIX}Fault\b"
)
_XML_FLAG = re.compile(rf"(?i)<{_PREFIX}(?:success|ack)>(\w++)<|\bstat(?:us)?=\"(error|fail|failed|ok)\"")
_XML_ERROR = re.compile(rf"(?i)<{_PREFIX}error\b[^<>]*+(?<!/)>(?!\s*+</|(?:0|false|none)<)")
_PART_STATUS = re.compile(r"(?m)^HTTP/[\d.]{1,3} (\d)\d\d\b")
_FORM = re.compile(r"\w++=[^\s&]*+(?:&\w++=[^\s&]*+){1,200}\s*+\Z")
_PAGE = re.compile(r"(?i)<(?:!doctype html|html|div|p|head|body)\b")


def is_fault(body: str) -> bool:
    """Of S3, XML-RPC or SOAP."""
    return body[:64].lstrip("\ufeff \t\r\n").startswith("<") and _XML_FAULT.search(body) is not None


def said_of_write(body: str, echo: Echo) -> Said:
    text = body.lstrip("\ufeff \t\r\n")
    if text.startswith("<"):
        return Said.NOTHING if _PAGE.search(text, 0, 400) else _of_xml(text)
    if text.startswith("--"):
        return _of_parts([first_digit not in "123" for first_digit in _PART_STATUS.findall(text)])
    if text.startswith(("{", "[")):
        # A stream of progress ends with the outcome.
        last = parse_json(text.rstrip().rpartition("\n")[2])
        if last is NOT_JSON:
            return Said.MISSING if text.startswith('{"') else Said.NOTHING
        return envelope.said_of_write(last, echo)
    if _FORM.match(text):
        return envelope.said_of_write(parse_pairs(text.rstrip()), echo)
    return said_in_words(text, echo)


def _of_xml(text: str) -> Said:
    if is_fault(text):
        return Said.REFUSED
    flags = [(one or other).lower() for one, other in _XML_FLAG.findall(text)]
    said = _of_parts([flag in ("false", "failure", "error", "fail", "failed") for flag in flags])
    return Said.MISSING if not flags and _XML_ERROR.search(text) else said


def _of_parts(failed: list[bool]) -> Said:
    return Said.NOTHING if not any(failed) else Said.REFUSED if all(failed) else Said.PARTLY
