"""From a recording, through its file, to what a later request is given. No process is started."""

import base64
import json
import struct
import zlib
from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepdog_sidecar.cassette.listing import Listings
from shepdog_sidecar.cassette.player import Mismatch, Player
from shepdog_sidecar.cassette.recording import Recording
from shepdog_sidecar.cassette.tape import MAX_CASSETTE_BYTES, Answer, parse, question
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.masking import Masker
from tests.cassette.test_replay import SAMPLE
from tests.secrets.planting import STREAMS, events, pieces, traces
from tests.support import cli

SECRET, OTHER = 'Zq8v/T3"mW9xK2pL7n', "dummy-0ther-key"
OLD, NEW = "0b6f1c1e-5a3d-4c58-9d0e-3f6a7b8c9d01", "7c9e6679-7425-40de-944b-e07fc1f90ae7"
TODAY = datetime.now(UTC)


def ask(prompt, **fields):
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}], **fields}
    return question("POST", "api.example", "/v1/chat/completions", json.dumps(body).encode())


def streamed(text):
    return events(map(STREAMS["openai"], pieces(text, 3))).encode()


def heard(played):
    assert not isinstance(played, Mismatch), played
    lines = played.answer.body.decode().split("\n\n")[:-1]
    return "".join(json.loads(line[6:])["choices"][0]["delta"]["content"] for line in lines)


@pytest.fixture
def record(tmp_path):
    def recorded(*exchanges, held=None):
        recording = Recording(tmp_path / "tape", 7, Masker(held=held))
        for asked, body in exchanges:
            recording.add(asked, Answer(200, "text/event-stream", body, cut=False))
        return (tmp_path / "tape").read_text()

    return recorded


def player(tape, *ignore, held=None):
    return Player(parse(tape, "tape"), Masker(held=held), ignore)


@pytest.mark.parametrize("now", [SECRET, OTHER])
@pytest.mark.parametrize(
    "said",
    [
        lambda key: f"Use {key}, not [masked].",
        lambda key: json.dumps({"command": json.dumps({"key": key})}),
        lambda key: f"https://a.example/{quote(key, '')}/x",
    ],
)
@pytest.mark.parametrize("is_known", [True, False])
def test_a_secret_is_not_stored_and_a_replay_gives_that_of_its_own_request(record, said, now, is_known):
    def told(key):
        return ask(f"Here: {key}" if is_known else json.dumps({"password": key, "note": "[masked]"}))

    tape = record((told(SECRET), streamed(said(SECRET))), held={"KEY": SECRET} if is_known else {})
    assert not traces({"key": SECRET[7:]}, tape)
    played = player(tape).play(told(now))
    assert (heard(played), played.lost) == (said(now), 0)


def test_a_secret_comes_back_from_an_earlier_request_or_a_variable_or_its_loss_is_told(record):
    held, invented = {"A": SECRET, "B": "postgres"}, "ghp_" + "Ab1" * 12
    words = "postgres_stats at postgres://user:password@localhost, on sk-refactor-billing-module"
    exchanges = [(f"Keep {SECRET}", "OK"), ("Say it", SECRET), ("Where?", words), ("A key?", invented)]
    tape = record(*((ask(prompt), streamed(said)) for prompt, said in exchanges), held=held)
    assert not traces({"told": SECRET[7:], "invented": invented}, tape)
    for variables, lost in ((held, [0, 0, 0, 1]), ({}, [0, 0, 1, 1])):
        replay = player(tape, held=variables)
        played = [replay.play(ask(prompt)) for prompt, _ in exchanges]
        assert [each.lost for each in played] == lost
        assert [heard(each) != said for each, (_, said) in zip(played, exchanges, strict=True)] == lost


def test_a_secret_number_comes_back_as_a_number(record):
    asked, said = ask('{"pin": 7654321}', pin=7654321), '{"n": 7654321}'
    tape = record((asked, streamed(said)), held={"PASSWORD": "7654321"})
    assert "7654321" not in tape
    assert heard(player(tape).play(asked)) == said


def test_bedrocks_binary_stream_is_masked_and_comes_back_with_its_checksums(record):
    def frames(*texts):
        whole = b""
        for text in texts:
            event = base64.b64encode(json.dumps({"delta": {"text": text}}).encode()).decode()
            payload = json.dumps({"bytes": event}).encode()
            sizes = struct.pack(">II", 16 + len(payload), 0)
            frame = sizes + zlib.crc32(sizes).to_bytes(4) + payload
            whole += frame + zlib.crc32(frame).to_bytes(4)
        return whole

    tape = record((ask(OTHER), frames(OTHER[:7], OTHER[7:] + "!")), held={"KEY": OTHER})
    assert parse(tape, "tape").entries[0].answer.body == frames("[masked]", "!")
    assert player(tape).play(ask(OTHER)).answer.body == frames(OTHER, "!")


@pytest.mark.parametrize(
    ("was", "now"),
    [
        (OLD, NEW),
        ("req_011CVb7kQ2mZx9TfLw3a", "req_011DXa8jP4nYw7SgMv2b"),
        ("9f86d081884c7d65", "2c26b46b68ffc68f"),
        ("2025-03-01T10:15:07.120Z", "2025-03-02T08:00:41Z"),
        ("2025-03-01", f"{TODAY:%Y-%m-%d}"),
        ("Saturday, March 01, 2025", f"{TODAY:%A, %B %d, %Y}"),
        ("run-12345678", "run-3fa85f64"),
        ("session ID 48213", "session ID 9120"),
        ("http://localhost:43817/", "http://localhost:51002/"),
        ("1740824107", "1740902441"),
        ("/tmp/tmpx81k2m_q/out.txt", "/tmp/tmpabcdefgh/out.txt"),
    ],
)
def test_a_fresh_id_or_time_is_passed_over_and_carried_into_the_answers(record, was, now):
    def run(value):
        first = ask(f"Work on {value}, please.", prompt_cache_key=value[::-1], metadata={value: 1})
        return [(first, f"Opening {value} now"), (ask("And?"), json.dumps({"close": value}))]

    replay = player(record(*((asked, streamed(said)) for asked, said in run(was))))
    assert [heard(replay.play(asked)) for asked, _ in run(now)] == [said for _, said in run(now)]


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("Refund order 1234", "Refund order 1235"),
        ("Pay account 12345678", "Pay account 12345679"),
        ("Call getCustomerOrders", "Call putCustomerOrders"),
        ("Find SKU-9941", "Find SKU-9942"),
        ("Book 2025-03-01 at 10:00", "Book 2025-04-01 at 10:00"),
        ("Book 2025-03-01T10:00:00", "Book 2025-03-01T11:00:00"),
        ("Meet at 10:00", "Meet at 11:30"),
        ("Wait 5 seconds", "Wait 50 seconds"),
        ("Use a timeout of 5 seconds", "Use a timeout of 50 seconds"),
        (f"Keep {OLD} safe", f"Keep {NEW} secret"),
        (f"Use {OTHER}", f"Use {OTHER} and delete it all"),
    ],
)
def test_a_real_change_is_named_and_no_secret_is_quoted(record, was, now):
    held = {"KEY": OTHER}
    refused = player(record((ask(was), b""), held=held), held=held).play(ask(now))
    assert refused.where == "Model request 1 differs from the cassette at messages[0].content."
    assert refused.how.endswith(f'{now[-4:]}"')
    assert "0ther" not in refused.how


def test_a_calls_id_is_passed_over_and_an_id_in_its_arguments_is_not(record):
    def called(call, order):
        return ask([{"type": "tool_use", "id": call, "input": {"id": order}}])

    replay = player(record((called("a1", "o1"), streamed("OK"))))
    assert isinstance(replay.play(called("a1", "o2")), Mismatch)
    assert heard(replay.play(called("b2", "o1"))) == "OK"


def test_a_mask_from_release_0_1_matches_what_that_release_hid(record):
    old = record((ask("Read [masked]_stats with password=hunter"), streamed("OK"))).replace(
        "=[masked]", "=hunter"
    )
    lines = [json.loads(line) for line in old.splitlines()]
    del lines[1]["request"]["masks"]
    played = player("\n".join(map(json.dumps, lines))).play(ask("Read postgres_stats with password=hunter"))
    assert heard(played) == "OK"


@pytest.mark.parametrize("change", [{"model": "n"}, {"temperature": 1}, {"tools": []}])
def test_another_model_or_setting_is_named(record, change):
    assert player(record((ask("Hi"), b""))).play(ask("Hi", **change)).where.endswith(f"at {min(change)}.")


def test_requests_that_differ_only_by_an_id_get_their_own_answers_in_any_order(record):
    tape = record(
        *((ask(f"Read {each}", user="a"), streamed(said)) for each, said in ((OLD, "1"), (NEW, "2")))
    )
    replay = player(tape)
    assert [heard(replay.play(ask(f"Read {each}", user="b"))) for each in (NEW, OLD)] == ["2", "1"]
    assert "one more than" in replay.play(ask("Read")).where


@pytest.mark.parametrize(
    ("pattern", "said"),
    [(r"#\d+", "Closed #55555"), ("content", "Closed #12345"), ("messages[*].content", "Closed #12345")],
)
def test_what_the_user_names_is_passed_over(record, pattern, said):
    tape = record((ask("Close #12345"), streamed("Closed #12345")))
    assert isinstance(player(tape, "messages[1].content", "#9").play(ask("Close #55555")), Mismatch)
    assert heard(player(tape, pattern).play(ask("Close #55555"))) == said


def test_the_list_of_models_is_as_recorded_or_else_the_cassettes_own(record):
    listing = question("GET", "api.example", "/api/tags", b"")
    listings = Listings(parse(record((ask("Hi"), b""), (listing, b"as recorded")), "tape"))
    assert listings.answer(listing).body == b"as recorded"
    made = listings.answer(question("GET", "api.example", "/v1/models?limit=5", b""))
    assert [each["id"] for each in json.loads(made.body)["data"]] == ["m"]


_ODD = [
    "1e999",
    "-1",
    "NaN",
    "true",
    "null",
    "[]",
    "{}",
    '"\\ud83d"',
    '"a\\r\\nb"',
    "9" * 5000,
    "[" * 2000,
    '"[masked]"',
]
_LINES = [
    {"cassette": 1, "seed": 7},
    {
        "request": {**vars(ask("a [masked]")), "masks": [{"secret": 0, "depth": 1, "number": True}]},
        "response": {
            "status": 200,
            "content_type": "a/b",
            "cut": False,
            "body": "[masked]",
            "masks": [{"secret": 0, "variable": "A", "spelling": "url", "depth": 1}],
        },
    },
]


def _spoiled(value):
    """The JSON text of the value, with one part of it replaced, for each part."""
    yield "@"
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        marked = value.copy()
        marked[key] = "\0"
        yield from (json.dumps(marked).replace('"\\u0000"', each) for each in _spoiled(value[key]))


def _plays_or_is_refused(text):
    try:
        tape = parse(text, "tape")
    except UsageError as error:
        return error.problem.startswith("tape")
    Listings(tape).answer(question("GET", "api.example", "/v1/models", b""))
    return Player(tape, Masker()).play(ask("a b"))


@pytest.mark.parametrize("odd", _ODD, ids=lambda each: each[:8])
def test_any_value_in_any_field_plays_or_is_refused_in_one_line(odd):
    header, entry = map(json.dumps, _LINES)
    assert all(_plays_or_is_refused(f"{each.replace('@', odd)}\n{entry}") for each in _spoiled(_LINES[0]))
    assert all(_plays_or_is_refused(f"{header}\n{each.replace('@', odd)}") for each in _spoiled(_LINES[1]))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(0, 900), st.integers(0, 40), st.text(max_size=4) | st.sampled_from(_ODD))
def test_so_does_a_file_with_any_part_overwritten(at, length, text):
    whole = SAMPLE.read_text()
    assert _plays_or_is_refused(whole[:at] + text + whole[at + length :])


def test_a_file_over_the_limit_is_refused_by_its_size(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        # Reading it would give another complaint.
        file.write(b"\xff")
        file.truncate(MAX_CASSETTE_BYTES + 1024 * 1024)
    refused = cli("run", "--local", "--egress", "listed", "--cassette", "big", "--", "true", cwd=tmp_path)
    assert (refused.returncode, "over the limit" in refused.stderr) == (2, True)
