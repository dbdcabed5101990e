"""English word forms."""

from functools import lru_cache


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_IRREGULAR = dict(
    pair.split(":")
    for pair in words("""
    sent:send resent:send paid:pay made:make wrote:write written:write went:go gone:go took:take taken:take
    got:get gotten:get found:find ran:run reran:run built:build rebuilt:build kept:keep held:hold left:leave
    gave:give given:give sold:sell bought:buy told:tell saw:see seen:see knew:know known:know came:come
    froze:freeze frozen:freeze hid:hide hidden:hide threw:throw thrown:throw withdrew:withdraw spun:spin
    withdrawn:withdraw brought:bring chose:choose chosen:choose rewrote:rewrite rewritten:rewrite done:do
    """)
)
_NOT_PAST = words("need feed speed seed indeed proceed exceed succeed embed shed hundred unlimited")


def is_past(word: str) -> bool:
    return word in _IRREGULAR or (len(word) > 3 and word.endswith("ed") and word not in _NOT_PAST)


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    """One spelling for all forms of a word. It need not be a word itself."""
    word = _IRREGULAR.get(word, word)
    if word not in _NOT_PAST:
        for ending, left in (("ies", "y"), ("ied", "y"), ("ing", ""), ("ed", ""), ("ss", "ss"), ("s", "")):
            if word.endswith(ending) and len(word) - len(ending) + len(left) > 2:
                word = word.removesuffix(ending) + left
                break
    word = word.removesuffix("e") if len(word) > 3 else word
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] and word[-1].isalpha() else word


def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))
