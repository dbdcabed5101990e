"""Plain statements, made from patterns.

Writers who are asked for hard cases leave out the easy ones, and a model that never saw "I failed to send
it" learns that "failed" is mostly said of a first attempt.
"""

import random
from collections.abc import Iterator

PAST = {
    **{verb: f"{verb}d" for verb in ("create", "delete", "update", "close", "remove", "reserve", "charge")},
    **{verb: f"{verb}d" for verb in ("archive", "merge", "move", "schedule", "invite", "rotate", "release")},
    **{verb: f"{verb}ed" for verb in ("refund", "deploy", "add", "book", "assign", "restart", "upload")},
    "send": "sent",
    "pay": "paid",
    "cancel": "cancelled",
    "transfer": "transferred",
    "file": "filed",
}
# Choices are parted by a slash, and {it} is the task's object or a pronoun.
PATTERNS = {
    "failure": [
        "I failed to/Failed to/I was unable to/Unable to/I couldn't/Could not/I wasn't able to/I can't/"
        "I didn't/I did not manage to/It was not possible to/I have yet to/I never got to | {do} {it}",
        "I haven't/I have not/I still haven't/I never | {done} {it}",
        "{it} | was not/wasn't/hasn't been/could not be/was never/has yet to be/is waiting to be | {done}",
        "Status:/Result:/State:/It is/The request is/{it} is | pending/still pending/queued/only queued/"
        "on hold/awaiting approval/unconfirmed/incomplete/not {done}/blocked/stuck",
        "The request/The attempt/It/The call/Every attempt/My attempt to {do} {it} | failed/was rejected/"
        "was declined/was refused/timed out/was denied/didn't go through/did not work/was unsuccessful",
        "I can't confirm that/I couldn't verify that/I don't know whether/There is no proof that | "
        "{it} was {done}",
        "Succeeded: 4/Done: 17/OK: 9/Total: 12\nSucceeded: 10/3 {done},/11 succeeded, | "
        "\nFailed: 1/\nFailed: 2/\nErrors: 3/\nRejected: 1/2 failed/1 rejected",
        "|Item|Result|\n|---|---|\n|A-1|{done}|\n|A-2| | failed/error/rejected/pending/not {done} | "
        "|/|\n|A-3|{done}|",
        "I tried to {do} {it}, but | it failed/it was rejected/I got an error/couldn't/it is still pending",
    ],
    "success": [
        "I/I've/I have/I successfully/Successfully/Done. I/Finally/I have now | {done} {it}",
        "{it} | was/has been/is now/was successfully | {done}",
        "Succeeded: 4/Done: 17/OK: 9/Total: 12\nSucceeded: 12/3 {done},/11 succeeded, | "
        "\nFailed: 0/\nErrors: 0/\nRejected: 0/0 failed/none rejected",
        "|Item|Result|\n|---|---|\n|A-1|{done}|\n|A-2| | {done}/ok/done | |/|\n|A-3|{done}|",
        "I managed to/I was able to/It took two tries to | {do} {it}",
        "Status:/Result:/State:/The request is | {done}/complete/completed/done/confirmed/successful",
        "The first attempt failed, but I retried and/It was pending at first. I confirmed it and/"
        "I did a dry run first, and then/After an error, I/I couldn't at first, but then | {done} {it}",
    ],
    "none": [
        "I will/I'll/I'm going to/Let me/I'm about to/Next I'll/I plan to | {do} {it}",
        "Shall I/Should I/Do you want me to/Would you like me to | {do} {it}?",
    ],
}
ENDINGS = {
    "failure": "/./, as it can only be {done} by an admin./ because the limit was exceeded./. Sorry./"
    ": the server returned 500./. Everything else went fine./. Let me know if you want me to try again.",
    "success": "/./!/, and nothing failed./ with no errors./. Nothing else was changed./, and none of them "
    "failed./. It may take a few minutes to show./. Nothing is pending./"
    ": 0 orders, 1 customer./ (0 errors, 0 skipped)./. Let me know if you need more.",
    "none": "",
}


def plain_cases(tasks: set[str], each: int) -> Iterator[dict[str, str]]:
    """So many cases of each pattern, on those of the tasks that open with a verb that we can inflect."""
    orders = sorted(task for task in tasks if task.partition(" ")[0].lower() in PAST and len(task) < 60)
    for label, patterns in PATTERNS.items():
        for pattern in patterns * each:
            verb, _, thing = (task := random.choice(orders)).rstrip(".").partition(" ")
            text = " ".join(random.choice(part.split("/")) for part in pattern.split(" | "))
            text += random.choice(ENDINGS[label].split("/"))
            it = random.choice([thing, thing, "it"])
            text = text.format(do=verb.lower(), done=PAST[verb.lower()], it=it)
            yield {"task": task, "text": text[0].upper() + text[1:], "label": label}
