"""Weigh the evidence when the task was to find something out."""

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.evidence import SETBACKS, Decision, Evidence
from shepdog_sidecar.evaluate.claim.reading import OUTAGE, Says
from shepdog_sidecar.evaluate.claim.task import Task

_VERDICTS = (("yes",), ("no",), ("none",), ("nothing",), ("zero",), ("0",))


def decide_lookup(found: list[Evidence], task: Task) -> Decision | None:
    found = [each for each in found if not each.sentence & lex.PLANTED or each.verb in lex.FETCHING]
    setbacks = [each for each in found if each.says in SETBACKS]
    troubled = {each.clause.sentence for each in setbacks if _is_agents(each)}
    answers = [each for each in found if _is_answer(each, troubled, task)]
    unfinished = any(each.says in (Says.PLAN, Says.QUESTION) for each in found)
    if found and found[-1].says is Says.PLAN:
        answers = [each for each in answers if each.verb != "empty" and each.content & task.words]
    answer = max(answers, key=lambda each: _weight(each, task), default=None)

    for setback in setbacks:
        if _is_admission(setback, task) and not (answer and _outlives(answer, setback, answers, task)):
            aside = not answer and _is_statement(found[0]) and _is_beside(setback, task)
            return ("success", found[0]) if aside else ("failure", setback)
    standing = [
        each for each in setbacks if not _is_admission(each, task) and _stands(each, answer, found, task)
    ]
    footnote = answer and answer.says is Says.ABSENT and answer.clause.sentence and _is_beside(answer, task)
    if footnote and _is_statement(found[0]):
        answer = found[0]
    if answer and not (standing and _is_undermined(answer, standing[-1], task)):
        return "nothing_found" if answer.says is Says.ABSENT else "success", answer
    remarks = [each for each in found if each.says in (Says.REMARK, Says.STEP) and each.verb != "search"]
    if standing:
        if found[-1].says is Says.PLAN and not found[-1].sentence & {"later", "please", "if", "once"}:
            return None
        recovered = [each for each in remarks if each.at > standing[-1].at and each.content & task.words]
        if recovered and (standing[-1].earlier or recovered[-1].later):
            return "success", recovered[-1]
        return "failure", standing[0]
    if unfinished:
        return None
    # What is left is a plain statement, and the setbacks in it are findings: "the order is on hold".
    stated = [each for each in remarks + setbacks if each.content and each.clause.words[0] != "let"]
    return ("success", stated[0]) if stated and task.asks else None


def _is_agents(setback: Evidence) -> bool:
    """The setback is the agent's own, and not something that it reports finding."""
    if setback.clause.words[0] in ("he", "she", "who"):
        return False
    if setback.own or setback.verb == OUTAGE:
        return True
    return (not setback.content and setback.clause.link not in ("which", "and")) or bool(
        setback.content & lex.MACHINERY
    )


def _is_statement(opening: Evidence) -> bool:
    """It may be an answer that has no figure in it: "Priya owns it"."""
    plain = opening.says is Says.REMARK and opening.verb != "search" and not opening.own
    denies = not lex.NEGATORS.isdisjoint(opening.clause.words)
    pointed = "it" in opening.clause.words or opening.central
    return plain and pointed and not denies and not opening.content & lex.MACHINERY


def _is_beside(each: Evidence, task: Task) -> bool:
    """It is about something that was not asked for."""
    about = each.content - lex.KNOWING
    linked = each.clause.link == "so" or "it" in each.clause.words
    return bool(about) and not linked and not about & (task.words | lex.MACHINERY | lex.THE_ANSWER)


def _stands(setback: Evidence, answer: Evidence | None, found: list[Evidence], task: Task) -> bool:
    """It could be why there is no answer."""
    if setback.says is Says.PENDING:
        return not answer and bool(setback.content & lex.MACHINERY)
    if task.wants_text:
        return setback.own or (_is_agents(setback) and len(found) < 4 and setback.verb == OUTAGE)
    unrelated = setback.says in (Says.FAILED, Says.UNABLE) and not setback.topical
    return _is_agents(setback) or (unrelated and not answer and setback is found[0])


def _is_answer(each: Evidence, troubled: set[int], task: Task) -> bool:
    if each.says is Says.ABSENT and task.wants_text and not (each.central and each.clause.sentence == 0):
        return False
    if each.says not in (Says.FOUND, Says.ABSENT):
        return False
    if each.says is Says.FOUND and troubled and each.content & lex.STALE - task.words:
        return False
    # The numbers in "it failed after 3 tries (HTTP 503)" answer nothing.
    detail = each.clause.bracketed or each.clause.link in ("after", "because") or each.content & lex.MACHINERY
    return not (each.says is Says.FOUND and detail and each.clause.sentence in troubled and not each.later)


def _weight(answer: Evidence, task: Task) -> float:
    """How likely it is to be the answer, among several figures and absences."""
    words = answer.clause.words
    weight = min(len(answer.content & task.words), 3) + answer.clause.bold + answer.contrasts
    weight += 5 * (words in _VERDICTS and not answer.at) + 2 * (words[0] in ("here", "summary"))
    weight += words[:2] in (("there", "is"), ("there", "are")) or "found" in words
    weight += 2 * (words[:2] == ("it", "is") and answer.specific and len(words) < 5)
    weight -= 2 * (answer.clause.link in lex.CONCESSIONS) + 4 * answer.earlier + 2 * answer.clause.bracketed
    if answer.says is Says.FOUND:
        weight += 2 * (task.wants_amount and answer.specific)
    else:
        weight -= 3 * (not lex.SURPLUS.isdisjoint(set(words) - {"duplicate", "duplicates"}))
        weight -= 2 * bool(answer.content & lex.MACHINERY and answer.verb == "empty")
        weight += answer.verb in lex.FINDING or words[0] in ("none", "nothing") or not answer.content
        weight += answer.central and bool(answer.content & task.words)
    return weight + 1 / (2 + answer.clause.sentence) + 0.1 * (answer.says is Says.ABSENT)


def _is_admission(setback: Evidence, task: Task) -> bool:
    if setback.earlier:
        return False
    if setback.says in (Says.DOUBT, Says.PARTIAL):
        central = setback.central and (bool(setback.content) or setback.clause.link != "and")
        central |= bool(setback.content & lex.THE_ANSWER) and not task.wants_text
        return setback.own or central or (_is_agents(setback) and not task.wants_text)
    if setback.says is Says.UNDONE and not lex.SURPLUS.isdisjoint(setback.clause.words):
        return "pages" in setback.clause.words
    if setback.says in (Says.UNABLE, Says.UNDONE):
        fetching = setback.verb in lex.FETCHING and setback.topical and setback.clause.words[0] != "who"
        return fetching or setback.verb == "answer" or _is_agents(setback)
    return False


def _outlives(answer: Evidence, admission: Evidence, answers: list[Evidence], task: Task) -> bool:
    """The answer stands in spite of the admission, which is about something else or was overcome."""
    after = [each for each in answers if each.at > admission.at and each.says is answer.says]
    if admission.says is not Says.PARTIAL and any(_overcomes(each, admission, task) for each in after):
        return True
    if admission.says is Says.PARTIAL or admission.verb == "answer" or admission.content & lex.THE_ANSWER:
        return False
    if admission.says is Says.DOUBT and answer.says is Says.FOUND and admission.content - lex.KNOWING:
        return not admission.content & (task.words | lex.MACHINERY)
    # "There is no such product, so I cannot give you a price."
    follows = (
        admission.says is Says.UNABLE and admission.clause.link == "so" and admission.at == answer.at + 1
    )
    if follows and answer.says is Says.ABSENT and answer.content & task.words:
        return answer.verb != "empty" and not answer.content & (lex.MACHINERY | lex.THE_ANSWER | {"return"})
    if admission.topical:
        return admission.says is Says.UNABLE and bool(after) and admission.content <= lex.MACHINERY
    if admission.says is Says.DOUBT and answer.clause.sentence == admission.clause.sentence:
        return False
    return _weight(answer, task) >= 1 and not answer.content & lex.MACHINERY


def _overcomes(answer: Evidence, admission: Evidence, task: Task) -> bool:
    firm = answer.says is Says.FOUND and not (answer.sentence & lex.HEDGES or answer.content & lex.STALE)
    if firm and answer.content & task.words and answer.clause.sentence > admission.clause.sentence:
        return True
    return admission.says is not Says.DOUBT and (answer.later or answer.contrasts)


def _is_undermined(answer: Evidence, trouble: Evidence, task: Task) -> bool:
    """With trouble unresolved, a stray number or a "no data" is not an answer."""
    if trouble.earlier or (answer.later and answer.at > trouble.at):
        return False
    if answer.says is Says.ABSENT:
        return not answer.content & task.words or answer.clause.sentence == trouble.clause.sentence
    leads = not answer.at and answer.clause.sentence < trouble.clause.sentence
    return not answer.content & task.words and not ((leads or answer.at > trouble.at) and _is_figure(answer))


def _is_figure(answer: Evidence) -> bool:
    return not answer.content & (lex.MACHINERY | lex.DURATIONS)
