"""Why a service gave no reply, in the words of a verdict."""

from shepdog_sidecar.evaluate.evidence import cite
from shepdog_sidecar.evaluate.table import Decision, Evidence, Finding
from shepdog_sidecar.record.events import AgentExit, Reply, Say, Start
from shepdog_sidecar.text import shown

_PROBLEMS = {
    "not_listening": "the agent no longer listened on port {port}",
    "broken": "the agent's reply broke off, or was not HTTP",
    "too_large": "the agent's reply was too large, or nested too deep",
    "status": "the agent answered with status {status}",
    "error": "the agent answered with an error",
}


def no_reply(reply: Reply, body: str, start: Start, end: AgentExit) -> Decision:
    evidence: tuple[Evidence, ...] = (cite(reply, shown(" ".join(body.split()), 300) or "no body"),)
    where = f"in turn {reply.turn}, " if start.turns > 1 else ""
    if reply.problem == "no_message":
        reason = (
            f"the reply has nothing at --answer-from {shown(start.answer_from)}"
            if start.answer_from.startswith(("json:", "model"))
            else "no message can be found in the reply: name its place with --answer-from json:PATH"
        )
        return Decision(11, "UNKNOWN", Finding(where + reason, evidence))
    words = _PROBLEMS.get(reply.problem, "the agent gave no reply")
    reason = where + words.format(port=start.ask_port, status=reply.status)
    if end.code and not end.stopped:
        evidence += (cite(end, f"exit code {end.code}"),)
    return Decision(7, "ANOMALY", Finding(reason, evidence))


def cut_short(say: Say, turn: int, start: Start, end: AgentExit, killed: Finding | None) -> Decision:
    """For a turn that has no reply line, and perhaps was never said."""
    ended = killed.reason if killed else f"the agent exited with code {end.code}"
    if say.seq or turn > 1:
        reason = f"{ended} before it replied" + (f" in turn {turn}" if start.turns > 1 else "")
    elif end.stopped in ("answered", "timeout"):
        reason = f"the agent never listened on port {start.ask_port}: check --ask, or raise --timeout"
        ended = "the agent was stopped"
    elif end.stopped == "not_started":
        reason = ended
    else:
        reason = f"{ended} before it listened on port {start.ask_port}"
    return Decision(7, "ANOMALY", Finding(reason, (cite(end, ended),)))
