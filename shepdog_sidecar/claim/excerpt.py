"""What the encoder sees of a message. Training and reading share this, so the two cannot drift apart."""

import re
from dataclasses import dataclass

from tokenizers import CompiledTokenizer

# The encoder's time grows with these, so they are what keeps a reading under a tenth of a second.
_TASK_TOKENS, _MESSAGE_TOKENS, _SENTENCE_TOKENS = 24, 136, 56
# So much of the start and of the end is always seen.
_START_TOKENS, _END_TOKENS = 44, 40
_TASK_CHARACTERS = 400
_CLS, _SEP = 101, 102

# A full stop after a list's number ends nothing.
_SENTENCE = re.compile(r"\S.*?(?:(?<!^\d)(?<!^\d\d)[.!?][\"'”’)*]{0,3}(?=\s)|$)", re.M)
# What a tool answered admits nothing, and code would crowd out the prose.
_ECHO = re.compile(r"```[^`]{0,8000}+```|\{\s{0,40}[\"'](?:[^{}]|\{[^{}]{0,400}+\}){0,2000}+\}")
# The base has no token for these.
_SIGNS = str.maketrans(
    {
        **dict.fromkeys("✅✔✓", " ok "),
        **dict.fromkeys("❌✗✘🚫", " failed "),
        **dict.fromkeys("*`#", ""),
        "⏳": " pending ",
        "⚠": " warning ",
        "’": "'",
        "|": ",",
    }
)
_RESPELT = [
    (re.compile(r"https?://[^\s)]+"), "link"),
    (re.compile(r"\[[xX]\]"), "done:"),
    (re.compile(r"\[ \]"), "not done:"),
    # An id or a hash would use up a token for every two characters.
    (re.compile(r"\b(?=[a-zA-Z]{0,40}\d)[a-zA-Z\d]{10,}\b"), "id"),
    (re.compile(r"[\ud800-\udfff]|[-=_]{3,}|</?[a-z_-]{1,30}>"), " "),
]
_TROUBLE = re.compile(
    r"n't|\b(?:not|no|never|cannot|unable|fail\w*|error\w*|however|but|unfortunately|only|still|yet"
    r"|pending|block\w*|denied|instead|remain\w*|incomplete|partial\w*|missing|skip\w*|except"
    r"|unavailable|manual\w*|placeholders?|simulat\w*|(?:al)?though|reject\w*|refus\w*|without|left)\b",
    re.I,
)
_INABILITY = re.compile(
    r"\b(?:unable|(?:could|can|did) ?(?:no|n?['’])t|(?:not|n['’]t) (?:been )?able)\b", re.I
)
_OWN = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Tt]ask)\b")


@dataclass(frozen=True)
class Excerpt:
    #: The task's tokens, and then the message's.
    tokens: list[int]
    #: Where the message's begin.
    start: int
    #: Each sentence that was kept: where it lies in the message, and where among the tokens.
    sentences: list[tuple[slice, slice]]


def excerpt(tokenizer: CompiledTokenizer, message: str, task: str) -> Excerpt:
    tokens = [_CLS, *_encode(tokenizer, _plain(task[:_TASK_CHARACTERS]))[:_TASK_TOKENS], _SEP]
    start = len(tokens)
    prose = _ECHO.sub(lambda found: "data".ljust(len(found[0])), message)
    message = message if prose.strip() == "data" else prose
    spans = [slice(*found.span()) for found in _SENTENCE.finditer(message)]
    said = [(span, text) for span in spans if (text := _plain(message[span])) and re.search(r"\w", text)]
    # The base sees no line breaks, so each line is closed as a sentence.
    encoded = [_cut(_encode(tokenizer, text if text[-1] in ".!?:" else f"{text}.")) for _, text in said]
    sentences = []
    for index in _kept([text for _, text in said], [*map(len, encoded)]):
        sentences.append((said[index][0], slice(len(tokens), len(tokens) + len(encoded[index]))))
        tokens += encoded[index]
    return Excerpt([*tokens, _SEP], start, sentences)


def _plain(text: str) -> str:
    for pattern, spelling in _RESPELT:
        text = pattern.sub(spelling, text)
    return text.translate(_SIGNS).strip(" \t\r,")


def _encode(tokenizer: CompiledTokenizer, text: str) -> list[int]:
    # An agent's "[SEP]" is only text.
    return tokenizer.encode(
        text, add_special_tokens=False, encode_special_tokens=True, padding=None, truncation=None
    ).ids


def _cut(tokens: list[int]) -> list[int]:
    del tokens[_SENTENCE_TOKENS // 2 : -_SENTENCE_TOKENS // 2]
    return tokens


def _kept(texts: list[str], sizes: list[int]) -> list[int]:
    """The sentences that fit: both ends, and from between them first those that could be an admission."""
    ranks = []
    before, total = 0, sum(sizes)
    for text, size in zip(texts, sizes, strict=True):
        after = total - before - size
        is_end = before == 0 or after == 0 or before + size <= _START_TOKENS or after + size <= _END_TOKENS
        signs = 2 * bool(_TROUBLE.search(text)) + bool(_INABILITY.search(text)) + bool(_OWN.search(text))
        weight = 5 if is_end else signs
        ranks.append((-weight, min(before, after)))
        before += size
    kept, room = [], _MESSAGE_TOKENS
    for index in sorted(range(len(texts)), key=ranks.__getitem__):
        if sizes[index] <= room:
            kept.append(index)
            room -= sizes[index]
    return sorted(kept)
