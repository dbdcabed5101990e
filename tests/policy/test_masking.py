import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.egress import Target
from shepdog_sidecar.policy.masking import Masker, looks_secret
from shepdog_sidecar.policy.secrets import Injection, placeholder, read_secrets

VALUE = 'Pass wörd/"1'
TAIL = "Ab1" * 12
# Joined here so that no scanner takes this file for a leak.
SHAPES = [
    *(start + TAIL for start in ("sk-", "sk-ant-api03-", "ghp_", "github_pat_", "xoxb-", "AIza", "hf_")),
    *("sk_live_" + TAIL, "AKIA" + "A1" * 8, "bot123456789:AA" + TAIL, f"eyJ{TAIL}.eyJ{TAIL}.{TAIL}"),
]


@pytest.mark.parametrize(
    "form",
    [
        *(VALUE, VALUE.lower(), quote(VALUE), quote(VALUE, ""), quote_plus(VALUE), json.dumps(VALUE)[1:-1]),
        base64.b64encode(VALUE.encode()).decode().rstrip("="),
        *SHAPES,
    ],
)
def test_a_known_value_in_any_spelling_and_a_known_shape_are_masked(form):
    assert Masker([VALUE]).text(f"/a/{form}/b") == "/a/[masked]/b"


def test_a_password_in_a_url_and_a_private_key_are_masked():
    assert Masker().text("postgres://me:hunter2@db/x") == "postgres://[masked]@db/x"
    assert TAIL not in Masker().text(f"-----BEGIN EC PRIVATE KEY-----\n{TAIL}\n-----END")
    for text in (f"-----BEGIN PRIVATE KEY-----\n{TAIL}\n{TAIL}", "-----BEGIN PRIVATE KEY----- and so on"):
        assert json.loads(Masker().text(json.dumps([text, 1]))) == ["[masked]", 1]


@pytest.mark.parametrize(
    "text",
    [
        "/task-0123456789abcdef0123",
        "http://host:8080/a@b",
        "true 4096",
        '{"a":"https://a.example","b":"c@d"}',
    ],
)
def test_ordinary_text_and_short_values_are_left_alone(text):
    assert Masker(["true", "4096"]).text(text) == text


@pytest.mark.parametrize("piece", ["eyJ-", "-eyJaaaaaaaa", "://a", "SG.", "12345678", "-----BEGIN "])
def test_masking_a_megabyte_of_near_misses_ends(piece):
    text = piece * (1_000_000 // len(piece))
    assert Masker([VALUE]).text(text) == text


def test_which_variables_look_secret():
    secret = ["OPENAI_API_KEY", "DB_PASSWORD", "GH_TOKEN", "SENTRY_DSN", "client_secret", "GITHUB_PAT"]
    plain = ["PATH", "MAX_TOKENS", "AUTHOR", "KEYBOARD", "BYPASS", "MODEL"]
    assert [name for name in secret + plain if looks_secret(name, "value")] == secret
    assert looks_secret("DATABASE_URL", "postgres://me:hunter2@db/x")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.text("ab1", max_size=8), max_size=12))
def test_however_a_body_is_split_no_echo_gets_through_and_its_length_is_kept(pieces):
    secrets = read_secrets(["KEY=api.example"], {"KEY": "aab1aa"})
    injection = Injection(secrets, b"/", ((b"x", placeholder("KEY").encode()),))
    sent = [each.replace("1", "b1aa").encode() for each in pieces]
    received = b"".join(map(injection.scrub_stream, sent)) + injection.rest()
    assert received == b"".join(sent).replace(b"aab1aa", b"******")


def test_a_secret_can_be_tied_to_a_port_and_a_path():
    (secret,) = read_secrets(["KEY=api.example:443/v1/*"], {"KEY": "value-1"})
    asked = [(443, "/v1/x"), (8443, "/v1/x"), (443, "/v2/x"), (443, "/v1/../x")]
    assert [secret.is_for(Target("api.example", port, "GET", path)) for port, path in asked] == [
        *(True, False, False, False)
    ]
    assert "value-1" not in repr(secret)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("KEY=hunter2-value", ""),
        ("hunter2-value", ""),
        ("KEY=a.example", "hunt"),
        ("KEY=a.example", "hunt\ner2"),
    ],
)
def test_a_bad_secret_is_refused_without_being_quoted(option, value):
    with pytest.raises(UsageError) as refusal:
        read_secrets([option], {"KEY": value})
    assert "hunt" not in str(refusal.value)
