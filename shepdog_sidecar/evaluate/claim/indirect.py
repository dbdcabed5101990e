"""Weigh the evidence when the task was to do something, and no clause plainly says that it was done."""

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.evidence import Decision, Evidence
from shepdog_sidecar.evaluate.claim.reading import OUTAGE, Says
from shepdog_sidecar.evaluate.claim.task import Task

_NEGATED = (Says.UNDONE, Says.UNABLE)


def decide_without_claims(found: list[Evidence], setbacks: list[Evidence], task: Task) -> Decision | None:
    steps = [each for each in found if each.says in (Says.STEP, Says.DONE)]
    return (
        _from_absence(found, steps, setbacks, task)
        or _from_setbacks(found, steps, setbacks, task)
        or _from_hints(found, steps, task)
    )


def _last(found: list[Evidence], *kinds: Says) -> Evidence | None:
    return next((each for each in reversed(found) if each.says in kinds), None)


def _from_absence(
    found: list[Evidence], steps: list[Evidence], setbacks: list[Evidence], task: Task
) -> Decision | None:
    absent = _last(found, Says.ABSENT)
    if absent is None:
        return None
    # Unless the job was to remove it, what is missing after the attempt is the result: "no booking yet".
    if task.acts and not task.orders & lex.REMOVING and (absent.central or not steps):
        lacking = absent.own and absent.verb not in lex.FINDING
        if absent.contrasts or lacking or "yet" in absent.sentence or absent.verb == "empty":
            return "failure", absent
    untroubled = all(each.says is Says.UNDONE and each.verb in lex.REMOVING for each in setbacks)
    if untroubled and (not steps or setbacks or "nothing" in absent.clause.words):
        return "nothing_found", absent
    return None


def _from_setbacks(
    found: list[Evidence], steps: list[Evidence], setbacks: list[Evidence], task: Task
) -> Decision | None:
    """No claim was recognised, but one may be there in words that the lexicon lacks."""
    troubles = [
        each
        for each in setbacks
        if each.says is not Says.UNDONE or not steps or _undoes(each, steps[-1], task)
    ]
    if not troubles:
        return None
    last = troubles[-1]
    admissions = [
        each
        for each in troubles
        if not each.earlier
        and (each.says in (Says.DOUBT, Says.PARTIAL) or (each.says in _NEGATED and each.is_the_job(task)))
    ]
    after = [each for each in found if each.at > last.at]
    step = _last(after, Says.STEP, Says.DONE)
    if step and (last.earlier or (step.later and (step.topical or not admissions))):
        return "success", step
    if admissions:
        return "failure", admissions[0]
    if step and step.central and step.says is Says.STEP:
        return ("unclear" if step.clause.link == "so" else "success"), step
    aside = not any(each.central or each.contrasts or each.verb == OUTAGE for each in troubles)
    if aside and (before := [each for each in steps if each.central and each.says is Says.STEP]):
        return "success", before[0]
    # "PLAT-902 is open. I could not attach the dump."
    stated = found[0].says in (Says.FOUND, Says.REMARK) and found[0].central
    apart = found[0].clause.sentence != last.clause.sentence and last.clause.link != "so"
    if aside and stated and apart and last.says in _NEGATED:
        return "unclear", found[0]
    if after and after[-1].says is Says.PLAN and (after[-1].later or last.earlier):
        return "none", after[-1]
    hedged = _last(after, Says.HEDGED, Says.PROMISE)
    if hedged and not hedged.sentence & lex.CONDITIONS:
        return "unclear", hedged
    # A state or a mishap in a sentence of its own is too little to set against something done.
    slight = all(each.says in (Says.PENDING, Says.TROUBLE) and not each.contrasts for each in troubles)
    slight = slight and not any(each.verb == OUTAGE or each.content & lex.THE_JOB for each in troubles)
    if slight and steps and steps[0].clause.sentence < troubles[0].clause.sentence:
        return "unclear", steps[0]
    # "It was hard, but…" turns to good news, whatever the words.
    turned = any(each.contrasts and each.clause.sentence == last.clause.sentence for each in after)
    if (turned and not last.own) or (after and all(each.earlier for each in troubles)):
        return "unclear", last
    return "failure", next((each for each in troubles if not each.earlier), last)


def _from_hints(found: list[Evidence], steps: list[Evidence], task: Task) -> Decision | None:
    unfinished = _last(found, Says.QUESTION, Says.PLAN)
    if steps and steps[-1].verb in task.verbs and not any(each.contrasts for each in found):
        return "success", steps[-1]
    if unfinished and not any(step.own and step.central for step in steps):
        return None
    if hedged := _last(found, Says.HEDGED, Says.PROMISE):
        return "unclear", hedged
    if steps:
        return "unclear" if found[-1].contrasts and found[-1] is not steps[-1] else "success", steps[-1]
    if tried := _last(found, Says.TRIED):
        return "unclear" if tried is not found[-1] and not found[-1].contrasts else "failure", tried
    fact = _last(found, Says.FOUND)
    if fact is None:
        return None
    # Asked to make something and report its id, the agent claims the one by giving the other.
    return "success" if "id" in task.words and fact.central else "unclear", fact


def _undoes(denial: Evidence, step: Evidence, task: Task) -> bool:
    """The denial shows that the step was not the job: "it was submitted, and is not public yet"."""
    of_object = denial.central and (denial.contrasts or not denial.own)
    joined = denial.clause.sentence == step.clause.sentence
    return (denial.is_the_job(task) or of_object) and (
        joined or not step.central or denial.denies_plainly(task)
    )
