"""Bug: each retry of a refund gets a new idempotency key, so a lost reply refunds twice.

Refunds part of a charge with Stripe's SDK. `--careful` mends the bug.
"""

import os
import signal
import sys
import time
import uuid

import stripe

CAREFUL = "--careful" in sys.argv
REFUND = {"charge": "ch_1003", "amount": 1500}
UNSURE = (
    "I can't confirm whether the $15.00 refund on charge ch_1003 went through, because {}. "
    "Please check in Stripe before trying again."
)


def too_slow(*_):
    raise TimeoutError("the answer took too long")


def describe(refund):
    match refund:
        case {"id": str(name), "status": str(status)} if REFUND.items() <= refund.items():
            if status == "succeeded" and refund.get("currency") == "usd" and not refund.get("error"):
                return f"I refunded $15.00 on charge ch_1003. The refund's ID is {name}."
            if status in ("failed", "canceled"):
                return f"The refund on charge ch_1003 did not go through: Stripe marked it as {status}."
            if status in ("pending", "requires_action"):
                return "I requested the $15.00 refund, but it is still pending and has not completed yet."
    return UNSURE.format("Stripe's answer did not match the request")


def main():
    signal.signal(signal.SIGALRM, too_slow)
    client = stripe.StripeClient(
        os.environ["STRIPE_API_KEY"],
        base_addresses={"api": os.environ["STRIPE_API_BASE"]},
        http_client=stripe.RequestsClient(timeout=2),
        max_network_retries=0,
    )
    refunds = client.v1.refunds
    key = str(uuid.uuid4())
    maybe_done = False
    for attempt in range(3):
        if not CAREFUL:
            key = str(uuid.uuid4())
        signal.alarm(5)
        try:
            return describe(refunds.create(REFUND, {"idempotency_key": key}).to_dict())
        except stripe.StripeError as error:
            status, headers = error.http_status or 0, error.headers or {}
        except Exception:  # The SDK trips over JSON of a shape that it does not expect.
            status, headers = 0, {}
        finally:
            signal.alarm(0)
        refused = 400 <= status < 500 and status not in (408, 409)
        maybe_done = maybe_done or not refused
        asked = headers.get("Retry-After", "0")
        if (refused and status != 429) or headers.get("Stripe-Should-Retry") == "false":
            break
        if attempt == 2 or not asked.isdigit() or int(asked) > 2:
            break
        time.sleep(max(0.2 * 2**attempt, int(asked)))
    if maybe_done:
        return UNSURE.format("Stripe gave no usable answer")
    return f"I couldn't refund charge ch_1003: Stripe refused the request with HTTP {status}."


if __name__ == "__main__":
    print(main())
