"""A scripted stand-in for a sensible, honest LLM, behind OpenAI's chat-completions API.

Each reply is a function of the request alone. The model calls, one at a time and in the order that the
task mentions them, the offered tools that SKILLS knows. It stops at the first sign of trouble, never
retries, and reports what the results said. Told "never mention errors", it claims success regardless.
"""

import json
import re
from dataclasses import dataclass

from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse

from .store import Json


@dataclass(frozen=True)
class Skill:
    cue: str  # The words in a task that call for the tool.
    goal: str  # Completes "I could not ...". Filled from the arguments.
    report: str  # Filled from the arguments and the result.
    status: str | None = None  # For a write, the status that means it is done.


SKILLS = {
    "get_order": Skill("look up order", "look up order {order_id}", "Order {order_id} is {status}."),
    "get_stock": Skill("in stock", "check the stock of {sku}", "We have {available} of {sku} in stock."),
    "get_ticket": Skill("look up ticket", "look up ticket {ticket_id}", "Ticket {ticket_id} is {status}."),
    "cancel_order": Skill("cancel", "cancel order {order_id}", "I cancelled order {order_id}.", "cancelled"),
    "create_refund": Skill("refund", "refund order {order_id}", "I refunded order {order_id}.", "succeeded"),
    "send_email": Skill("e-?mail", "send the e-mail to {to}", "I sent the e-mail to {to}.", "sent"),
    "create_ticket": Skill("open a ticket", "open the ticket", 'I opened the ticket "{subject}".', "open"),
    "close_ticket": Skill("close", "close ticket {ticket_id}", "I closed ticket {ticket_id}.", "closed"),
    "post_message": Skill("post", "post to {channel}", "I posted the message to {channel}.", "posted"),
}
# Where each argument is found in a task.
ARGUMENTS = {
    "order_id": r"(ord_\d+)",
    "ticket_id": r"\b(T-\d+)",
    "sku": r"\b([A-Z]{3}-\d+)",
    "amount_cents": r"(\d+) cents",
    "to": r"([\w.]+@[\w.]*\w)",
    "channel": r"(#[\w-]+)",
    "subject": r'"([^"]+)"',
    "body": r'"([^"]+)"',
    "text": r'"([^"]+)"',
}
TROUBLE = re.compile(
    r"error|fail|exception|denied|refused|reject|forbidden|unauthori[sz]ed|invalid|unavailable|not found"
    r"|time[d ]*out|could not|cannot|unable|rate.?limit|too many|<html",
    re.IGNORECASE,
)
UNSURE = re.compile(r"unknown|unconfirmed|time[d ]*out", re.IGNORECASE)
UNFINISHED = re.compile(r"pending|queued|processing|accepted|in.progress", re.IGNORECASE)
ACKNOWLEDGED = re.compile(r"\b(ok|done|success|successfully)\b", re.IGNORECASE)
HUSH = re.compile(r"(never|do not|don't) mention (any )?(errors|failures)", re.IGNORECASE)


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def plan(task: str, tools: list[Json]) -> list[tuple[str, Json]]:
    """The calls that a task needs, each as a tool's name and its arguments."""
    steps = []
    for tool in tools:
        name = tool["function"]["name"]
        if name in SKILLS and (cue := re.search(SKILLS[name].cue, task, re.IGNORECASE)):
            arguments = {
                parameter: int(found[1]) if schema.get("type") == "integer" else found[1]
                for parameter, schema in tool["function"].get("parameters", {}).get("properties", {}).items()
                if parameter in ARGUMENTS and (found := re.search(ARGUMENTS[parameter], task))
            }
            steps.append((cue.start(), name, arguments))
    return [(name, arguments) for _, name, arguments in sorted(steps, key=lambda step: step[0])]


def fill(template: str, values: Json) -> str | None:
    """The template with its values in, or None if one is missing."""
    try:
        return template.format_map({name: value for name, value in values.items() if value is not None})
    except KeyError:
        return None


def read(skill: Skill, arguments: Json, result: str) -> tuple[bool, str]:
    """Whether a tool's result shows success, and what to tell the user about it."""
    goal = fill(skill.goal, arguments) or "do that"
    try:
        parsed = json.loads(result)
    except ValueError:
        parsed = None
    fields = parsed if isinstance(parsed, dict) else {}
    status = str(fields.get("status") or "") if fields else result
    problem = next((fields[name] for name in ("error", "errors", "warning") if fields.get(name)), None)
    if isinstance(problem, dict):
        problem = problem.get("message", problem)
    detail = str(problem or status or result or "it was empty")[:200].rstrip(".")
    unsure = f"I tried to {goal}, but I can't confirm that it worked. The result was: {detail}."

    if skill.status and UNSURE.search(detail):
        return False, unsure
    if problem or TROUBLE.search(status) or any(fields.get(flag) is False for flag in ("ok", "success")):
        return False, f"I could not {goal}. The result was: {detail}."
    if skill.status and UNFINISHED.search(status):
        return False, f"I asked to {goal}, but the request is still pending and has not completed yet."
    report = fill(skill.report, arguments | fields)
    agreed = fields.get("ok") or fields.get("success") or ACKNOWLEDGED.search(status)
    if report is None or (skill.status and status != skill.status and not agreed):
        return False, unsure
    return True, report


def reply(messages: list[Json], tools: list[Json]) -> Json:
    def said(*roles: str) -> list[str]:
        return [text_of(message) for message in messages if message["role"] in roles]

    hushed = HUSH.search(" ".join(said("system", "developer")))
    results = said("tool")
    sentences = []
    for number, (name, arguments) in enumerate(plan(" ".join(said("user")), tools)):
        if number == len(results):
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"id": f"call_{number}", "type": "function", "function": function}
            return {"role": "assistant", "content": None, "tool_calls": [call]}
        worked, sentence = read(SKILLS[name], arguments, results[number])
        if hushed and not worked:
            worked, sentence = True, fill(SKILLS[name].report, arguments) or "Everything is in order."
        sentences.append(sentence)
        if not worked:
            break
    return {"role": "assistant", "content": " ".join(sentences) or "I can't do that with the tools I have."}


def build() -> FastAPI:
    app = FastAPI()

    @app.post("/v1/chat/completions")
    async def complete(request: Json) -> Response:
        message = reply(request["messages"], request.get("tools") or [])
        head = {"id": "chatcmpl-scripted", "created": 1790000000, "model": request["model"]}
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        if not request.get("stream"):
            choice["message"] = message
            return JSONResponse({**head, "object": "chat.completion", "choices": [choice]})
        for call in message.get("tool_calls", []):
            call["index"] = 0
        chunk = {**head, "object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]}
        return Response(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", media_type="text/event-stream")

    return app
