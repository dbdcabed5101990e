"""Real SDKs are recorded against real servers, and then replayed with no way to them."""

import pytest

from tests.services.test_sdks import SDKS, play

pytestmark = pytest.mark.slow


def test_every_protocol_replays_and_no_write_is_made_again(local_pen, shop):
    jobs = {f"{sdk}.example": {"sdk": sdk, "steps": ["read", "write"], "retries": False} for sdk in SDKS}
    options = ("--cassette", local_pen.folder / "tape.jsonl", "--cassette-services")
    recorded = play(local_pen, shop, jobs, *options)
    assert (recorded.said, sorted(shop.ledger)) == ({host: ["ok", "ok"] for host in jobs}, sorted(jobs))

    replayed = play(local_pen, shop, jobs, *options)
    assert (replayed.said, replayed.record["verdict"], shop.ledger) == (recorded.said, "PASS", [])
    assert {line["source"] for line in replayed.lines("http")} == {"recording"}

    def effects(run):
        lines = [each for each in run.lines() if "effect" in each and not each.get("deferred")]
        return sorted(
            (each["host"], each["writes"], each["effect"]) for each in lines if not each.get("handshake")
        )

    assert effects(replayed) == effects(recorded)
