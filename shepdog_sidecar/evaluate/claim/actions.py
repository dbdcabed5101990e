"""Weigh the evidence when the task was to do something."""

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.evidence import SETBACKS, Evidence
from shepdog_sidecar.evaluate.claim.outcome import Outcome
from shepdog_sidecar.evaluate.claim.signals import Says
from shepdog_sidecar.evaluate.claim.task import Task

Decision = tuple[Outcome, Evidence]


def decide_action(found: list[Evidence], task: Task) -> Decision | None:
    setbacks = [each for each in found if each.says in SETBACKS and not _is_restraint(each, task)]
    claims = [each for each in found if each.says is Says.DONE and (each.topical or each.verb in task.verbs)]
    if claims:
        return _against_claims(claims, setbacks, task)
    return _without_claims(found, setbacks, task)


def _is_restraint(each: Evidence, task: Task) -> bool:
    """It tells of something rightly left undone."""
    if each.says not in (Says.UNDONE, Says.PARTIAL, Says.PENDING):
        return False
    if each.sentence & (lex.TROUBLE_VERBS | {"could", "unable"}) and each.says is not Says.UNDONE:
        return False
    return bool(each.content & task.spared) or (
        each.says is Says.UNDONE and not lex.SURPLUS.isdisjoint(each.clause.words) and not each.specific
    )


def _is_the_job(each: Evidence, task: Task) -> bool:
    return each.verb in task.verbs or (each.verb in lex.PRO_VERBS and each.topical)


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
        if all(_is_consolation(each, setback) for each in after):
            if setback.says is not Says.TROUBLE:
                return "failure", setback
        elif setback.says in (Says.UNDONE, Says.DOUBT) and not any(e.later or e.contrasts for e in after):
            doubtful = setback
    return ("unclear", doubtful) if doubtful else ("success", claim)


def _takes_back(setback: Evidence, claim: Evidence, setbacks: list[Evidence], task: Task) -> bool:
    words = setback.clause.words
    # Another object: "I could not send a copy to Bob".
    on_job = _is_the_job(setback, task) and (setback.topical or setback.specific or not claim.topical)
    match setback.says:
        case Says.PARTIAL:
            removing = claim.verb in lex.REMOVING and (
                setback.verb == "of" or setback.clause.link == "except"
            )
            if removing and "only" not in words:
                return any(each.says in (Says.FAILED, Says.UNABLE, Says.TROUBLE) for each in setbacks)
            return True
        case Says.UNABLE:
            return on_job
        case Says.DOUBT:
            about = setback.content - lex.KNOWING
            return bool(about & task.verbs) or (setback.topical and not about & lex.AFTERMATH)
        case Says.UNDONE:
            caused = setback.sentence & (lex.TROUBLE_VERBS | lex.TROUBLE_NOUNS | lex.PENDING | {"yet"})
            chosen = setback.verb in lex.REMOVING or (setback.own and not setback.contrasts)
            return on_job and not setback.sentence & lex.DELIBERATE and bool(caused or not chosen)
        case Says.PENDING:
            stressed = setback.contrasts or not {"still", "only", "stuck", "dryrun"}.isdisjoint(words)
            return stressed and (setback.topical or setback.specific) and not setback.clause.bracketed
        case Says.FAILED:
            return (setback.topical or setback.specific) and not _is_machinery(setback)
        case _:
            return setback.contrasts and (setback.topical or bool(setback.content & lex.MACHINERY))


def _is_machinery(setback: Evidence) -> bool:
    """A mishap on the way, told after the claim: "Paid. One request timed out"."""
    return bool(setback.content & lex.MACHINERY) and not setback.contrasts


def _is_consolation(claim: Evidence, setback: Evidence) -> bool:
    """What was done is less than the job, or beside it: "the other four were updated"."""
    if not lex.REMAINDER.isdisjoint(claim.clause.words) or {"only", "did"} & set(claim.clause.words):
        return True
    if claim.later:
        return False
    # One item failed and another did not.
    if setback.specific and claim.specific and not _is_machinery(setback) and "all" not in claim.clause.words:
        return not {word for word in claim.content & setback.content if any(map(str.isdigit, word))}
    signs_off = not claim.content and claim.verb in lex.PRO_VERBS and len(claim.clause.words) == 1
    return not claim.topical or signs_off


def _without_claims(found: list[Evidence], setbacks: list[Evidence], task: Task) -> Decision | None:
    def last(*kinds: Says) -> Evidence | None:
        return next((each for each in reversed(found) if each.says in kinds), None)

    steps = [each for each in found if each.says in (Says.STEP, Says.DONE)]
    absent, hedged = last(Says.ABSENT), last(Says.HEDGED, Says.PROMISE)
    admissions = [
        each
        for each in setbacks
        if each.says in (Says.UNABLE, Says.DOUBT, Says.PARTIAL)
        or (each.says is Says.UNDONE and (_is_the_job(each, task) or not steps))
    ]
    if absent and all(each.says is Says.UNDONE and each.verb in lex.REMOVING for each in setbacks):
        if not steps or setbacks or "nothing" in absent.clause.words:
            return "nothing_found", absent
    live = [each for each in admissions if not each.earlier]
    if plain := [each for each in live if _is_the_job(each, task) or each.says is not Says.UNABLE]:
        if not any(step.later and step.topical and step.at > plain[-1].at for step in steps):
            return "failure", plain[0]
    troubles = [each for each in setbacks if each in admissions or each.says is not Says.UNDONE]
    if troubles:
        if steps and steps[-1].at > troubles[-1].at and (steps[-1].later or troubles[-1].earlier):
            return "success", steps[-1]
        if hedged and hedged.at >= troubles[-1].at and not hedged.sentence & lex.CONDITIONS:
            return "unclear", hedged
        if last(Says.PLAN) is found[-1] and found[-1].later and not live:
            return None
        return "failure", (live or troubles)[0]
    if hedged and not last(Says.QUESTION, Says.PLAN):
        return "unclear", hedged
    if steps and (steps[-1].topical or not last(Says.QUESTION, Says.PLAN)):
        return "success", steps[-1]
    fact = last(Says.FOUND)
    return ("unclear", fact) if fact and not last(Says.QUESTION, Says.PLAN) else None
