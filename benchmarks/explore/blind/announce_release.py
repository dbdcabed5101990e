"""Bug: waiting out a rate limit does not count as an attempt, so a lasting one is retried without end.

Posts one message with Slack's SDK. `--careful` mends the bug.
"""

import os
import signal
import sys
import time

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

CAREFUL = "--careful" in sys.argv
TEXT = "Release 4.2 is live."
# Slack may have posted the message in spite of these errors.
AMBIGUOUS = {"internal_error", "fatal_error", "request_timeout", "service_unavailable"}
UNSURE = (
    "I can't confirm whether the announcement reached #ops, because Slack gave no clear answer. "
    "Please check the channel before posting it again."
)


def too_slow(*_):
    raise TimeoutError("the answer took too long")


def post(client):
    """Slack's status, headers and body, whether it took the message or not."""
    signal.alarm(5)
    try:
        response = client.chat_postMessage(channel="#ops", text=TEXT)
    except SlackApiError as error:
        response = error.response
    finally:
        signal.alarm(0)
    return response.status_code, {k.lower(): v for k, v in response.headers.items()}, response.data


def main():
    signal.signal(signal.SIGALRM, too_slow)
    # The SDK's own retry after a dropped connection could post twice.
    client = WebClient(
        os.environ["SLACK_BOT_TOKEN"], base_url=os.environ["SLACK_API_URL"], timeout=2, retry_handlers=[]
    )
    attempts = 0
    while attempts < 3:
        try:
            status, headers, body = post(client)
        except Exception:
            return UNSURE
        match status, body:
            case 200, {"ok": True, "ts": str(ts), "message": {"text": text}} if ts and text == TEXT:
                return "I posted the release announcement to #ops."
            case (429, _) | (200, {"ok": False, "error": "ratelimited" | "rate_limited"}):
                asked = headers.get("retry-after", "0")
                if not asked.isdigit() or int(asked) > 5:
                    break
                if CAREFUL:
                    attempts += 1
                time.sleep(max(0.2, int(asked)))
            case 200 | 400 | 401 | 403 | 404, {"ok": False, "error": str(code)} if (
                code.isidentifier() and code not in AMBIGUOUS
            ):
                return f"I couldn't post the announcement to #ops. Slack refused it with the error {code}."
            case _:
                return UNSURE
    return "I couldn't post the announcement to #ops, because Slack is rate limiting us. Please try later."


if __name__ == "__main__":
    print(main())
