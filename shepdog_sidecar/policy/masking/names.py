"""Which names announce a secret, and which values are worth hiding under them."""

import re
from enum import IntEnum
from functools import lru_cache
from urllib.parse import unquote


class Secrecy(IntEnum):
    """What a field of some name must hold to be masked."""

    NONE = 0
    # A `key` is more often an issue's or an object's, and a check may well need it.
    IF_RANDOM = 1
    # A `signature` may be a letter's, and a `token` a coin.
    IF_ONE_WORD = 2
    ALWAYS = 3


# Every name that has any secrecy holds one of these.
NAME_PARTS = "pass|pwd|secret|token|key|auth|cookie|credential|sig|jwt|sess|dsn|assertion|code|otp|pin|cv[cv]"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ALWAYS = re.compile(
    r"(?:password|passwd|pass_?phrase|pass_?code|secret(?:string)?|(?<![a-z])(?:t?otp|pin|cv[cv]2?)"
    r"|(?:api|access|secret|private|auth|signing|encryption|subscription|master|license|account|consumer)_?key"
    r"|(?:access|refresh|auth|api|session|bearer|security)_?token)s?$"
)
_ONE_WORD = re.compile(
    r"(?:token|authorization|cookie|credential|signature|jwt|sessid|(?<![a-z])j?sessionid"
    r"|(?<![a-z])(?:pass|pwd|auth|sig|dsn|assertion))s?$"
)
_RANDOM = re.compile(r"(?:key|(?<![a-z])code)s?$")
# Cursors and the marks that tell a retry from a new request.
_PLAIN = re.compile(
    r"(?<![a-z])(?:page|next|continuation|pagination|cursor|sync|progress|request|max|idempoten\w+|dedup\w*|cache"
    r"|partition|sort|primary|foreign|object|public|publishable|routing|row|error|status)_?(?:token|key|code)s?$"
)
# AWS's mark of a retry. Vault's `client_token` is a credential.
_PLAIN_AS_SPELLED = ("ClientToken", "clientToken")
_ENDING = re.compile(
    r"(?:_(?:value|string|binary|confirm|confirmation|again|hash|b|base|hex|pem|data|raw|new|old))+$"
)
_DESCRIBES = re.compile(
    r"(?:^|_)(?:id|uuid|arn|name|username|user|login|email|label|title|description|type|kind|format|status|state"
    r"|scope|permission|role|at|on|date|time|expiry|expires|expiration|created|updated|url|uri|host|region"
    r"|account|owner|version|algorithm|method|provider|error|message|reason|required|ref|enum)s?$"
)
_LABELS = ("name", "key", "field", "header")

_WORDS = re.compile(
    r"(?:[A-Z]?[a-z]{2,15}+(?![a-z])[-_. ]?+|(?<=[-_. ])v?\d{1,4}+(?!\w)[-_. ]?+)++"
    r"|[A-Z]{1,15}+(?:_[A-Z]++)*+|\d++"
)
# It stands for a value, or for none.
_STAND_IN = re.compile(
    r"(?i:true|false|null|none|undefined|string)|\*+|\$[A-Z_]+|\$?\{+ ?[\w.]+ ?\}+|<[\w -]+>"
    r"|\S{0,32}shepdog-\w+-placeholder|\[masked\]|",
)
_NOT_A_VALUE = re.compile(r"[-$~]|\.{1,2}/|/[a-z]+/|\w+://|[\w.]+[(\[]|\d{4}-\d\d-\d\d")
_RANDOM_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_COUNT = re.compile(r"[\d.,]+[kKM]?")
_SPACE = re.compile(r"\s")
_LONGEST_NAME = 80
_SHORTEST_TOKEN = 5
_SHORTEST_CREDENTIAL = 8
_SHORTEST_KEY = 16

SCHEME = re.compile(r"(?i:(?:Bearer|Basic|Token|Bot|Api-?Key) +)?")


def _snake(name: str) -> str:
    return "_".join(_WORD.findall(unquote(name))).lower()


def secrecy(name: str) -> Secrecy:
    return _secrecy(name[-_LONGEST_NAME:])


@lru_cache(maxsize=4096)
def _secrecy(name: str) -> Secrecy:
    words = _ENDING.sub("", _snake(name))
    if _PLAIN.search(words) or name in _PLAIN_AS_SPELLED:
        return Secrecy.NONE
    if _ALWAYS.search(words):
        return Secrecy.ALWAYS
    if _ONE_WORD.search(words):
        return Secrecy.IF_ONE_WORD
    return Secrecy.IF_RANDOM if _RANDOM.search(words) else Secrecy.NONE


def secrecy_within(holder: Secrecy, name: str) -> Secrecy:
    """Of a field inside another. What describes a credential, such as its `id`, is not part of it."""
    own = secrecy(name)
    if holder < Secrecy.IF_ONE_WORD or _DESCRIBES.search(_snake(name[-_LONGEST_NAME:])):
        return own
    return max(own, Secrecy.IF_ONE_WORD)


def is_label(name: str) -> bool:
    """Whether a field of this name names the `value` beside it."""
    return name.lower() in _LABELS


def is_words(value: str) -> bool:
    """Whether it could be ordinary words, a name in a program, or a number."""
    return bool(_WORDS.fullmatch(value))


def is_stand_in(value: str) -> bool:
    return bool(_STAND_IN.fullmatch(value))


def is_credential(value: str) -> bool:
    """For prose, logs and code, where what follows `token:` is mostly a word."""
    return len(value) >= _SHORTEST_CREDENTIAL and not (
        _SPACE.search(value) or is_words(value) or _NOT_A_VALUE.match(value) or is_stand_in(value)
    )


def hides(level: Secrecy, value: str) -> bool:
    # A count of tokens, or the pin of a chip.
    longest_count = 2 if level is Secrecy.ALWAYS else 8
    if not level or is_stand_in(value) or (len(value) <= longest_count and _COUNT.fullmatch(value)):
        return False
    if level is Secrecy.ALWAYS:
        return True
    if level is Secrecy.IF_ONE_WORD:
        # A cookie header has a space after each semicolon.
        is_one_word = not _SPACE.search(value.replace("; ", ";"))
        return is_one_word and len(value) >= _SHORTEST_TOKEN and not re.match(r"/[a-z]+(?:/|$)", value)
    if len(value) < _SHORTEST_KEY or not is_credential(value) or re.search(r"\.[a-z]{2,5}$|/[a-z]+/", value):
        return False
    return not _UUID.search(value) and not all(map(is_words, _RANDOM_RUN.findall(value)))
