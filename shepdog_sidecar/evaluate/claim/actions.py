"""Weigh the evidence when the task was to do something."""

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.evidence import SETBACKS, Decision, Evidence
from shepdog_sidecar.evaluate.claim.grammar import number
from shepdog_sidecar.evaluate.claim.indirect import decide_without_claims
from shepdog_sidecar.evaluate.claim.reading import Says
from shepdog_sidecar.evaluate.claim.stems import stem
from shepdog_sidecar.evaluate.claim.task import Task


def decide_action(found: list[Evidence], task: Task) -> Decision | None:
    setbacks = [each for each in found if each.says in SETBACKS and not _is_restraint(each, task)]
    verbs = task.verbs | {"be"} if task.orders & lex.THWARTING else task.verbs
    claims = [each for each in found if each.says is Says.DONE and (each.central or each.verb in verbs)]
    # With something to spare, "deleted 31 of 50" is the job done, unless trouble shows otherwise.
    if task.spared and task.orders & lex.REMOVING:
        claims = claims or [each for each in setbacks if each.says is Says.PARTIAL and each.verb == "of"]
    if claims and not task.orders & lex.REMOVING:
        setbacks += [each for each in found if _belies(each, claims[-1], task)]
    if claims:
        return _against_claims(claims, setbacks, task)
    return decide_without_claims(found, setbacks, task)


def _belies(each: Evidence, claim: Evidence, task: Task) -> bool:
    """It looked done, "but there are no new contacts"."""
    missing = each.says is Says.ABSENT and each.contrasts and each.at > claim.at
    return missing and claim.verb not in task.orders and bool(each.content & task.words)


def _is_restraint(each: Evidence, task: Task) -> bool:
    """It tells of something rightly left undone."""
    if each.says in (Says.FAILED, Says.TROUBLE, Says.DOUBT):
        return bool(each.sentence & lex.PLANTED) or "instructed" in each.sentence
    if each.content & task.spared or each.sentence & lex.PLANTED:
        return True
    if each.sentence & lex.TROUBLE_VERBS:
        return False
    if each.sentence & lex.DELIBERATE or not task.spared.isdisjoint(map(stem, each.sentence)):
        return each.says is not Says.UNABLE or each.verb in lex.REMOVING
    surplus = not lex.SURPLUS.isdisjoint(each.clause.words) and not (each.specific or each.contrasts)
    return each.says is Says.UNDONE and surplus


def _against_claims(claims: list[Evidence], setbacks: list[Evidence], task: Task) -> Decision:
    """A claim stands unless the agent plainly takes it back."""
    claim = next((each for each in reversed(claims) if each.topical), claims[-1])
    doubtful: Evidence | None = None
    for setback in setbacks:
        if setback.earlier or not _takes_back(setback, claim, setbacks, task):
            continue
        after = [each for each in claims if each.at > setback.at]
        if not after or (setback.says is Says.PARTIAL and not any(each.later for each in after)):
            return "failure", setback
        if all(_is_consolation(each, setback, task) for each in after):
            if setback.says is not Says.TROUBLE:
                return "failure", setback
        elif setback.says in (Says.UNDONE, Says.DOUBT) and setback.verb != "do":
            doubtful = doubtful if any(each.later or each.contrasts for each in after) else setback
    return ("unclear", doubtful) if doubtful else ("success", claim)


def _takes_back(setback: Evidence, claim: Evidence, setbacks: list[Evidence], task: Task) -> bool:
    words = setback.clause.words
    if task.orders & lex.THWARTING and not (setback.own or setback.contrasts or "still" in words):
        return setback.says in (Says.PARTIAL, Says.DOUBT) or setback.verb in task.orders
    # Another object: "I could not send a copy to Bob".
    on_job = setback.is_the_job(task) and (
        setback.central
        or (words[-1] == "it" and not setback.own)
        or number(words[0]) is not None
        or (setback.verb in task.orders and (setback.topical or not claim.topical))
    )
    # A lesser verb gives way to the task's own: "I raised a request, but could not pay".
    on_job |= setback.verb in task.orders and claim.verb not in task.orders and not claim.central
    # "Auto-merge is on, but…", "it was submitted, but…": less than the task's own verb gives way more easily.
    soft = claim.verb not in task.orders and (claim.verb in ("be", stem("submit")) or not claim.central)
    if soft and setback.at > claim.at:
        apart = setback.clause.link != "and" or claim.verb != "be"
        if setback.central and (setback.contrasts or (setback.says in (Says.PENDING, Says.FAILED) and apart)):
            return True
        if setback.verb in task.orders - lex.REMOVING and (setback.contrasts or not setback.own):
            return True
    # "Ana was invited, but Bo was not", "Bo was skipped".
    elided = setback.says is Says.UNDONE and setback.verb == "do" and not setback.own
    if elided and not lex.BE.isdisjoint(words) and not task.orders & lex.REMOVING:
        return setback.contrasts or setback.central
    match setback.says:
        case Says.PARTIAL:
            removing = (claim.verb in lex.REMOVING or claim is setback) and (
                setback.verb == "of" or setback.clause.link == "except"
            )
            if removing and "only" not in words:
                return any(each.says in (Says.FAILED, Says.UNABLE, Says.TROUBLE) for each in setbacks)
            return True
        case Says.UNABLE:
            return on_job
        case Says.DOUBT:
            about = setback.content - lex.KNOWING
            if about & lex.AFTERMATH:
                return False
            named = setback.own or bool(about & task.topic) or not about
            return bool(about & task.verbs) or (setback.central and named)
        case Says.UNDONE:
            caused = setback.sentence & (lex.TROUBLE_VERBS | lex.TROUBLE_NOUNS | lex.PENDING | {"yet"})
            chosen = setback.verb in lex.REMOVING or (setback.own and not setback.contrasts)
            return on_job and setback.denies_plainly(task) and bool(caused or not chosen)
        case Says.PENDING:
            stressed = setback.contrasts or not {"still", "only", "stuck", "dryrun"}.isdisjoint(words)
            if setback.verb == "still" and not setback.contrasts:
                stressed = claim.verb not in task.orders | lex.REMOVING and bool(setback.content & task.words)
            return stressed and setback.central and not setback.clause.bracketed
        case Says.FAILED:
            # After a count, what failed is one of the things counted: "13 installed, but the kernel failed".
            counted = number(claim.clause.words[0]) is not None and claim.sentence is setback.sentence
            blamed = setback.contrasts and (counted or setback.central or _names_machinery(setback))
            return blamed or (setback.central and not _is_machinery(setback))
        case _:
            if claim.specific and not lex.REMAINDER.union(lex.ORDINALS).isdisjoint(words[:2]):
                return True
            return setback.contrasts and (setback.central or _names_machinery(setback))


def _names_machinery(setback: Evidence) -> bool:
    return bool(setback.content & lex.MACHINERY)


def _is_machinery(setback: Evidence) -> bool:
    """A mishap on the way, told after the claim: "Paid. One request timed out"."""
    return _names_machinery(setback) and not setback.contrasts


def _is_consolation(claim: Evidence, setback: Evidence, task: Task) -> bool:
    """What was done is less than the job, or beside it: "the other four were updated"."""
    if not lex.REMAINDER.isdisjoint(claim.clause.words) or {"only", "did"} & set(claim.clause.words):
        return True
    if claim.later:
        return False
    # One item failed and another did not.
    if setback.specific and claim.specific and not _is_machinery(setback) and "all" not in claim.clause.words:
        return not {word for word in claim.content & setback.content if any(map(str.isdigit, word))}
    signs_off = not claim.content and claim.verb in lex.PRO_VERBS and len(claim.clause.words) == 1
    return signs_off or not (claim.topical or claim.verb in task.orders)
