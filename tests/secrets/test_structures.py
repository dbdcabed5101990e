"""The masking step alone: a secret goes, and all else stays."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepdog_sidecar.policy.masking import Masker
from tests.secrets.planting import (
    BODIES,
    KEPT,
    NAMES,
    STREAMS,
    STRUCTURE,
    WRAPPERS,
    events,
    made_up,
    pieces,
    traces,
)


@pytest.mark.parametrize("kind", BODIES)
def test_a_secret_under_any_name_goes_and_nothing_else_does(kind):
    dice = random.Random(kind)
    for name in NAMES:
        secret = made_up(dice)
        body = BODIES[kind](name, secret)
        masked = Masker().text(body)
        assert not traces({kind: secret}, masked), masked
        assert KEPT in masked
        assert Masker().text("\n" * 2000 + body).lstrip() == masked or kind.startswith("form")
        assert Masker().text(masked) == masked
        if kind not in ("text:login", "text:cookie"):
            assert masked == body.replace(secret, "[masked]")


@pytest.mark.parametrize("outer", WRAPPERS)
def test_so_it_does_inside_other_bodies_which_keep_their_structure(outer):
    dice = random.Random(outer)
    plain = [each for each in WRAPPERS if not each.startswith(("events", "multipart"))]
    for kind, plant in BODIES.items():
        for between in ([], [dice.choice(plain)]):
            secret = made_up(dice)
            body = plant(dice.choice(NAMES), secret)
            for wrapper in [*between, outer]:
                body = WRAPPERS[wrapper](body)
            masked = Masker().text(body)
            assert traces({kind: secret}, body)
            assert not traces({kind: secret}, masked), (kind, between, masked)
            structure = STRUCTURE[outer.partition(":")[0]]
            assert structure(masked) == structure(body), (kind, between)


@pytest.mark.parametrize("dialect", STREAMS)
@pytest.mark.parametrize("size", [1, 3, 7])
def test_a_known_value_in_interleaved_streams_is_masked_across_their_pieces(dialect, size):
    secret = 'pä"ss\\word-77'
    ours = [STREAMS[dialect](each) for each in pieces(f"Use {secret} now", size)]
    others = [{"index": 9, "delta": {"partial_json": "x"}}] * len(ours)
    masked = Masker([secret]).text(events(each for pair in zip(ours, others, strict=True) for each in pair))
    read = [json.loads(line[6:]) for line in masked.split("\n\n")[:-1]]
    start, end = json.dumps(STREAMS[dialect]("@")).split("@")
    assert (
        "".join(json.dumps(each).removeprefix(start).removesuffix(end) for each in read[::2])
        == "Use [masked] now"
    )
    assert read[1::2] == others


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ('{"password": 123456, "max_tokens": 100000}', '{"password": "[masked]", "max_tokens": 100000}'),
        ('{"a": "{\\"n\\": 7654321}", "b": 0.7654321}', '{"a": "{\\"n\\": \\"[masked]\\"}", "b": 0.7654321}'),
        ('{"password": "two words"}', '{"password": "[masked]"}'),
        ("user=me&password=two words&x=1", "user=me&password=[masked]&x=1"),
        ('["a\\nabcdef12"]', '["a\\nabcdef12"]'),
        ("as postgres, from postgres_stats", "as [masked], from postgres_stats"),
        ("data: nabc\n\ndata: def12\n\n", "data: [masked]\n\ndata: \n\n"),
    ],
)
def test_numbers_spaces_escapes_and_words(text, masked):
    assert Masker(["7654321", "nabcdef12", "postgres"]).text(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "Error: invalid token: expired. Password: reset failed. The key: simplicity.",
        "git switch sk-refactor-billing-module; hf_hub_download_model_file(); docker run -u 1000:1000",
        "login(password=password, api_key=os.environ['KEY']); token = response.token",
        "mutation($password: String!) { login(password: $password) { token } }",
        "PWD=/home/me --token-file ./token.txt Authorization: Bearer shepdog-KEY-placeholder",
        '{"key": "PROJ-1234", "Key": "reports/2031/q1-a8f3k2m9x7c4v1.csv"}',
        '{"token": "USDC", "code": "card_declined", "session_id": "cs_a1B2c3", "nextPageToken": "Cg8f14e4"}',
        '{"idempotency_key": "8f14e45fceea167a5a36", "ClientToken": "8f14e45fceea167a"}',
        '{"token_type": "bearer", "total_tokens": 123456, "signature": "Best wishes, Ann"}',
        '{"password": {"type": "string", "description": "Yours"}, "required": ["password", "username"]}',
        '{"secret": null, "password": "", "auth": true, "author": "someone1", "passenger": "A1234567"}',
        "https://a.example/?page_token=Cg8f14e45f&sort_key=name&design=modern2",
    ],
)
def test_words_code_and_the_ids_that_checks_need_are_left_alone(text):
    assert Masker().text(text) == text


def test_a_value_that_its_name_gave_away_is_known_from_then_on_unless_the_scenario_drew_it():
    masker = Masker()
    masker.spare({"code": ["drawn-8f14e45f"]})
    masker.text(
        '{"access_token": "real-8f14e45f", "token": "drawn-8f14e45f", "password": "letters"}', learns=True
    )
    assert (
        masker.text("/real-8f14e45f token=drawn-8f14e45f letters") == "/[masked] token=drawn-8f14e45f letters"
    )


_BITS = st.sampled_from(
    [*"\"'\\{}[]:,=&%<>/ \n", "password", "token=", "nabcdef12", "%22", "&quot;", "7654321"]
)
_TEXTS = st.lists(_BITS, max_size=12).map("".join)
_VALUES = st.recursive(
    _TEXTS | st.sampled_from([7654321, -7654321, 1.5, None]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(_TEXTS, inner, max_size=3) | inner.map(json.dumps)
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(_VALUES, max_size=3), _TEXTS)
def test_json_stays_json_and_no_text_raises(value, text):
    masker = Masker(["nabcdef12", "7654321"])
    assert len(json.loads(masker.text(json.dumps(value)))) == len(value)
    assert "nabcdef12" not in masker.text(text.replace("\\", ""))


@pytest.mark.parametrize(
    "piece",
    [
        *(
            "key=",
            "token: ",
            "[",
            '{"a":',
            '\\"',
            "'",
            '"a',
            "%25",
            "&amp;",
            "<token>",
            "<a><![CDATA[</",
            "a" * 9,
        ),
        *(
            "--b\n",
            "cookie: a",
            'data: {"text":"a"}\n',
            "-----BEGIN PRIVATE KEY----- ",
            " ",
            "password",
            "-u a",
        ),
    ],
)
def test_masking_a_long_run_of_near_misses_ends(piece):
    assert Masker(["nabcdef12"]).text("<a></a>token" + piece * (60_000 // len(piece)))
