"""Split a message into clauses of plain lower-case words that remember where they stand."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.phrases import PHRASES
from shepdog_sidecar.evaluate.claim.stems import is_past

#: The word that stands for quoted text, a value or an address.
NAME = "#name"


@dataclass(frozen=True)
class Clause:
    words: tuple[str, ...]
    start: int
    end: int
    index: int
    sentence: int
    #: The conjunction that opens it, if any.
    link: str
    #: Its sentence ends in a question mark.
    asking: bool
    bracketed: bool
    bold: bool
    #: It follows a colon, a semicolon or a dash, or opens its sentence.
    fresh: bool


class _Token(NamedTuple):
    text: str
    start: int
    end: int


# Someone else's words. Every span has a bound, so an unclosed one costs little.
_QUOTED = re.compile(
    r"""\{(?:[^{}]|\{[^{}]{0,400}\}){0,600}+\}
    | "[^"\n]{1,400}+" | “[^”\n]{1,400}+” | `[^`\n]{1,400}+`
    | (?<![\w'’])['‘](?:[^'’\n]|(?<=\w)['’](?=\w)){1,200}+['’](?!\w)
    | https?://[^\s)]{0,400}[^\s).,;] | (?<=\n)>[^\n]*+
    | (?i:\b(?:subject|title|body|description)\**(?::|[ ]\|)[^\n]*+)""",
    re.X,
)
# A quoted status is the agent's report of it, and is read.
_STATE = re.compile(r".(?:\w+|--dry-run\S*|[45]\d\d [\w ]+|(?:status: )?\w+|in progress).")
_ANSWERED = ("answered ", "returned ", "responded ", "responded with ", "reported ", "says ", "said ")
_REFUSALS = lex.OUTAGES | {"permitted", "allowed"}
# A table's header and rule, and the marks of lists and headings.
_LAYOUT = re.compile(r"^\|[^\n]*+\n\|[ :|-]++$|^[ ]*+(?:\d{1,2}[.)]|[-*+•]|#++)[ ]", re.M)
_TOKEN = re.compile(
    r"\[[ xX]\]|\x00+|\w++(?:(?:['’.@/-]|(?<=\d)[,:](?=\d))\w++)*+|\.\.\.|[.!?…;,:|()\n—–=✅✔✓❌✗✘⏳]| - "
)
_SYMBOLS = {
    **dict.fromkeys(["✅", "✔", "✓", "[x]"], ("ok",)),
    **dict.fromkeys(["❌", "✗", "✘"], ("failed",)),
    **dict.fromkeys(["|", "="], (":",)),
    **dict.fromkeys(["—", "–", " - ", ";"], (";",)),
    **dict.fromkeys(["...", "…"], (";",)),
    **dict.fromkeys(["can't", "cannot", "cant"], ("can", "not")),
    **{f"{verb}nt": (verb, "not") for verb in ("could", "did", "does", "do", "was", "is", "has", "have")},
    "[ ]": ("not", "done"),
    "⏳": ("pending",),
    "won't": ("will", "not"),
    "let's": ("let", "us"),
    "nope": ("no",),
    "n/a": ("none",),
}
_CONTRACTIONS = {"n't": "not", "'ve": "have", "'ll": "will", "'m": "am", "'re": "are", "'d": "would"}
_NIL = frozenset({"none", "0", "no", "false", "zero", "nothing", "null", "nil"})
_LONGEST_PHRASE = max(map(len, PHRASES))
_PHRASE_STARTS = frozenset(phrase[0] for phrase in PHRASES)
# A label this short belongs with its value: "Status: pending".
_LABEL_WORDS = 4
# No real clause is this long; the cap bounds the work done on each.
_CLAUSE_WORDS = 60


def split_clauses(message: str) -> list[Clause]:
    clauses: list[Clause] = []
    for number, (tokens, asking) in enumerate(_sentences(_with_phrases(list(_tokens(_masked(message)))))):
        previous_end = None
        for part, link, bracketed in _parts(tokens):
            start, end = part[0].start, part[-1].end
            if words := _with_value_first([token.text for token in part[:_CLAUSE_WORDS]]):
                bold = "**" in message[max(0, start - 3) : end]
                fresh = previous_end is None or not set(":;—–-").isdisjoint(message[previous_end:start])
                clauses.append(
                    Clause(words, start, end, len(clauses), number, link, asking, bracketed, bold, fresh)
                )
            previous_end = end
    return clauses


def _masked(message: str) -> str:
    """Blank what is not the agent's own statement, keeping every offset."""

    def mask(found: re.Match[str]) -> str:
        whole = found.end() - found.start() == len(message) and message[0] != "{"
        answered = message.endswith(_ANSWERED, 0, found.start()) and found[0][0] != "{"
        refusal = answered and not _REFUSALS.isdisjoint(found[0][1:-1].lower().split())
        return found[0] if whole or refusal or _STATE.fullmatch(found[0]) else "\0" * len(found[0])

    return _LAYOUT.sub(lambda found: " " * len(found[0]), _QUOTED.sub(mask, message))


def _tokens(text: str) -> Iterator[_Token]:
    for found in _TOKEN.finditer(text):
        # A sum of nothing is a value, where a bare 0 is an absence.
        priced = found[0] == "0" and text.endswith(("$", "€", "£"), 0, found.start())
        for word in _spelt_out("0.00" if priced else found[0].lower().replace("’", "'").strip("_")):
            yield _Token(word, found.start(), found.end())


def _spelt_out(word: str) -> tuple[str, ...]:
    if word.startswith("\0"):
        return (NAME,)
    if word in _SYMBOLS:
        return _SYMBOLS[word]
    for ending, full in _CONTRACTIONS.items():
        if word.endswith(ending):
            return word.removesuffix(ending), full
    if word.endswith("'s"):
        return (word[:-2], "is") if word[:-2] in lex.FUNCTION_WORDS else (word[:-2], "'s")
    if re.fullmatch(r"\d+/\d+", word):
        return word.partition("/")[0], "of", word.partition("/")[2]
    pieces = re.split("[-_]", word.removeprefix("re-"))
    return (
        tuple(pieces)
        if pieces[0] not in ("non", "") and all(piece.isalpha() for piece in pieces)
        else (word,)
    )


def _with_phrases(tokens: list[_Token]) -> Iterator[_Token]:
    index = 0
    while index < len(tokens):
        token, taken = tokens[index], 1
        plain: tuple[str, ...] = (token.text,)
        if token.text in _PHRASE_STARTS:
            ahead = tuple(each.text for each in tokens[index : index + _LONGEST_PHRASE])
            for length in range(len(ahead), 1, -1):
                if ahead[:length] in PHRASES:
                    plain, taken = PHRASES[ahead[:length]], length
                    break
        for word in plain:
            yield _Token(word, token.start, tokens[index + taken - 1].end)
        index += taken


def _sentences(tokens: Iterator[_Token]) -> Iterator[tuple[list[_Token], bool]]:
    sentence: list[_Token] = []
    for token in tokens:
        if token.text not in (".", "!", "?", "\n"):
            sentence.append(token)
        elif sentence:
            yield sentence, token.text == "?"
            sentence = []
    if sentence:
        yield sentence, False


def _parts(tokens: list[_Token]) -> Iterator[tuple[list[_Token], str, bool]]:
    """Cut a sentence at punctuation and conjunctions."""
    part: list[_Token] = []
    link, bracketed = "", False
    for index, token in enumerate(tokens):
        word = token.text
        previous = part[-1].text if part else ""
        following = tokens[index + 1].text if index + 1 < len(tokens) else ""
        if word == ":" and (not part or len(part) <= _LABEL_WORDS or following in _NIL):
            if part and _is_label(part, tokens[index + 1 : index + 4]):
                part.append(token)
                continue
        elif word not in (":", ",", ";", "(", ")") and not _is_link(word, previous, following):
            part.append(token)
            continue
        if part:
            yield part, link, bracketed
            part, link = [], ""
        if word in "()":
            bracketed = word == "("
        elif word.isalpha() and link not in lex.CONTRASTS:
            link = word
    if part:
        yield part, link, bracketed


def _is_label(part: list[_Token], ahead: list[_Token]) -> bool:
    if ahead and ahead[0].text in _NIL and (len(ahead) == 1 or not ahead[1].text.isalpha()):
        return True
    # "Saved: the customer cannot log in" is a statement and what it presents.
    if any(is_past(token.text) for token in part) and sum(token.text[-1:].isalpha() for token in ahead) == 3:
        return False
    return (
        len(part) <= _LABEL_WORDS
        and part[0].text != "yes"
        and not any(token.text in lex.AUXILIARIES or token.text in lex.NEGATORS for token in part)
    )


def _is_link(word: str, previous: str, following: str) -> bool:
    if word == "yet":
        return not previous and bool(following)
    if word == "however":
        return not previous
    if word == "so":
        return following != "far"
    if word == "which":
        return not previous and following in lex.AUXILIARIES | {"worked", "succeeded", "failed", "means"}
    if word in lex.CONDITIONS:
        return not previous and following.isalnum()
    return word in lex.LINKS


def _with_value_first(words: list[str]) -> tuple[str, ...]:
    """Read `Errors: none` as `zero errors`."""
    while words and words[-1] == ":":
        words.pop()
    if len(words) > 2 and words[-2] == ":" and words[-1] in _NIL:
        words = ["zero", *words[:-2]]
    return tuple(word for word in words if word != ":")
