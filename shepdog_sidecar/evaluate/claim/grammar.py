"""The little syntax that the reader needs, on the words of one clause."""

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.clauses import NAME
from shepdog_sidecar.evaluate.claim.stems import UNCHANGING, is_past, stem

Words = tuple[str, ...]

_VERBAL = lex.AUXILIARIES - {"'s"} | lex.TROUBLE_VERBS | {"not", "never", "unable", "remains", "remain"}
_PREDICATES = _VERBAL | lex.PENDING | lex.COMPLETIONS | lex.DOUBTS | lex.PARTS
_BARE_VERBS = lex.ABLE | {"unable", "failed"}


def number(word: str) -> int | None:
    digits = word.replace(",", "")
    return int(digits) if digits.isdecimal() and len(digits) < 16 else lex.NUMBER_WORDS.get(word)


def is_specific(word: str) -> bool:
    """A number, an identifier, an address or a quotation."""
    return word == NAME or word in lex.NUMBER_WORDS or "@" in word or any(map(str.isdigit, word))


def is_content(word: str) -> bool:
    return word not in lex.FUNCTION_WORDS and (not word.endswith("ly") or word in ("reply", "apply"))


def first_verb(words: Words) -> str:
    """The stem of the verb in what follows an auxiliary; "do" if it is left out, as in "I could not"."""
    return next((stem(word) for word in words if is_content(word) and word not in lex.ABLE), "do")


def is_past_verb(words: Words, index: int) -> bool:
    """Not an adjective ("the deleted files") and not a prospect ("to be sent")."""
    word, before = words[index], words[index - 1] if index else ""
    if word in UNCHANGING:
        return not index or before in lex.SPEAKER | lex.AUXILIARIES | {"now", "successfully"}
    prospect = words[max(0, index - 2) : index] == ("to", "be")
    return is_past(word) and before not in lex.DETERMINERS and not prospect


def is_verbless(words: Words) -> bool:
    return not any(
        word in _VERBAL or word in lex.COMPLETIONS or word in lex.LINKING or is_past_verb(words, index)
        for index, word in enumerate(words)
    )


def focus(words: Words) -> Words:
    """The head of the subject or, if the agent is the subject, of the object, with any number after it.

    It is empty for a pronoun, which is taken to point at the task.
    """
    # An auxiliary is the surer sign of the verb: a past form before it may be an adjective.
    auxiliary = next((index for index, word in enumerate(words) if word in _VERBAL), 0)
    adjectival = lex.SPEAKER.isdisjoint(words) and not is_past(words[0])
    pivot = (
        auxiliary
        if auxiliary and adjectival
        else next(
            (index for index, word in enumerate(words) if word in _PREDICATES or is_past_verb(words, index)),
            len(words),
        )
    )
    phrase = words[:pivot]
    if not lex.SPEAKER.isdisjoint(phrase) or all(word in lex.FILLERS or word == "there" for word in phrase):
        verb = next(
            (at for at in range(pivot, len(words)) if is_content(words[at]) and words[at] not in _BARE_VERBS),
            len(words),
        )
        phrase = words[verb + 1 :]
    heads: list[str] = []
    for word in phrase:
        if word in lex.PREPOSITIONS and word != "of":
            break
        if is_content(word) and word != "'s" and word not in lex.TROUBLE_VERBS:
            heads = [*heads, word] if is_specific(word) or (heads and stem(word) in lex.THE_JOB) else [word]
    return tuple(heads)
