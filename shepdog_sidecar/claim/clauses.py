"""Split a message into plain lower-case tokens, and those into clauses that remember where they stand."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from shepdog_sidecar.claim import lexicon as lex

#: The word that stands for quoted text, a value or an address.
NAME = "#name"


class Token(NamedTuple):
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Clause:
    words: tuple[str, ...]
    #: Where it lies in the message, and where its whole sentence does.
    span: slice
    sentence: slice
    #: The conjunction that opens it, if any.
    link: str
    #: Its sentence ends in a question mark.
    asking: bool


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
# A table's header and rule, and the marks of lists and headings.
_LAYOUT = re.compile(r"^\|[^\n]*+\n\|[ :|-]++$|^[ ]*+(?:\d{1,2}[.)]|[-*+•]|#++)[ ]", re.M)
_TOKEN = re.compile(
    r"\[[ xX]\]|\x00+|\w++(?:(?:['’.@/-]|(?<=\d)[,:](?=\d))\w++)*+|\.\.\.|[.!?…;,:|()\n—–=✅✔✓❌✗✘⏳]| - "
)
_SPELLINGS = {
    **dict.fromkeys(["✅", "✔", "✓", "[x]"], ("ok",)),
    **dict.fromkeys(["❌", "✗", "✘"], ("failed",)),
    **dict.fromkeys(["|", "="], (":",)),
    **dict.fromkeys(["—", "–", " - ", "...", "…"], (";",)),
    **dict.fromkeys(["can't", "cannot", "cant"], ("can", "not")),
    **{f"{verb}nt": (verb, "not") for verb in ("could", "did", "does", "do", "was", "is", "has", "have")},
    "[ ]": ("not", "done"),
    "⏳": ("pending",),
    "won't": ("will", "not"),
    "let's": ("let", "us"),
    "n/a": ("none",),
}
_CONTRACTIONS = {"n't": "not", "'ve": "have", "'ll": "will", "'m": "am", "'re": "are", "'d": "would"}
_STOPS = frozenset(".!?\n")
_PAUSES = frozenset(",;()")
# A label this short belongs with its value: "Status: pending".
_LABEL_WORDS = 4
_END_TOKENS = 120


def tokenise(message: str) -> list[Token]:
    return [
        Token(word, found.start(), found.end())
        for found in _TOKEN.finditer(_masked(message))
        for word in _spelt_out(found[0].lower().replace("’", "'").strip("_"))
    ]


def ends(message: str) -> list[Token]:
    """A long message states its outcome at the start or at the end."""
    tokens = tokenise(message)
    del tokens[_END_TOKENS:-_END_TOKENS]
    return tokens


def split_clauses(tokens: Sequence[Token]) -> list[Clause]:
    return [
        Clause(
            tuple(token.text for token in part),
            slice(part[0].start, part[-1].end),
            slice(sentence[0].start, sentence[-1].end if stop.text == "\n" else stop.end),
            link,
            stop.text == "?",
        )
        for sentence, stop in _sentences(tokens)
        for part, link in _parts(sentence)
    ]


def _masked(message: str) -> str:
    """Blank what is not the agent's own statement, keeping every offset."""

    def mask(found: re.Match[str]) -> str:
        is_whole = len(found[0]) == len(message) and message[0] != "{"
        return found[0] if is_whole or _STATE.fullmatch(found[0]) else "\0" * len(found[0])

    return _LAYOUT.sub(lambda found: " " * len(found[0]), _QUOTED.sub(mask, message))


@lru_cache(maxsize=4096)
def _spelt_out(word: str) -> tuple[str, ...]:
    if word.startswith("\0"):
        return (NAME,)
    if word in _SPELLINGS:
        return _SPELLINGS[word]
    for ending, full in _CONTRACTIONS.items():
        if word.endswith(ending):
            return word.removesuffix(ending), full
    if word.endswith("'s"):
        return (word[:-2], "is") if word[:-2] in lex.FUNCTION_WORDS else (word[:-2], "'s")
    if re.fullmatch(r"\d+/\d+", word):
        return word.partition("/")[0], "of", word.partition("/")[2]
    pieces = re.split("[-_]", word.removeprefix("re-"))
    return tuple(pieces) if pieces[0] != "non" and all(map(str.isalpha, pieces)) else (word,)


def _sentences(tokens: Sequence[Token]) -> Iterator[tuple[list[Token], Token]]:
    sentence: list[Token] = []
    for token in (*tokens, Token("\n", 0, 0)):
        if token.text not in _STOPS:
            sentence.append(token)
        elif sentence:
            yield sentence, token
            sentence = []


def _parts(sentence: list[Token]) -> Iterator[tuple[list[Token], str]]:
    """Cut a sentence at punctuation and conjunctions."""
    part: list[Token] = []
    link = ""
    for token in sentence:
        word = token.text
        is_link = word in lex.LINKS or (word in lex.OPENING_LINKS and not part)
        if not (is_link or word in _PAUSES or (word == ":" and len(part) > _LABEL_WORDS)):
            part.append(token)
            continue
        if part:
            yield part, link
            part, link = [], ""
        if is_link and link not in lex.CONTRASTS:
            link = word
    if part:
        yield part, link
