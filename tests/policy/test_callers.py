import pytest

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.callers import listening_address, read_callers


def read(tmp_path, text):
    (tmp_path / "callers").write_bytes(text.encode())
    return read_callers(tmp_path / "callers")


@pytest.mark.parametrize(
    "text",
    [
        "dev: 0123\nprod: no\n",
        "\ufeff# tokens\r\ndev: '0123'\r\n\r\nprod: no",
        '{"dev": "0123", "prod": "no"}',
        '{\n\t"dev": "0123",\n\t"prod": "no"\n}\n',
        "dev:\t0123\t\nprod: no\n",
    ],
)
def test_tokens_are_read_as_they_were_typed(tmp_path, text):
    assert read(tmp_path, text) == {"dev": "0123", "prod": "no"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "- hunter2",
        "dev:",
        "dev: [hunter2]",
        "dev: a\ndev: hunter2",
        "dev: 'hunter2",
        "a:b: hunter2",
        "[" * 9999,
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused_without_quoting_a_token(tmp_path, text):
    with pytest.raises(UsageError) as refusal:
        read(tmp_path, text)
    assert "hunter2" not in refusal.value.problem.replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("text", "host"), [("8080", "127.0.0.1"), ("[::1]:8080", "::1"), ("LOCALHOST:8080", "localhost")]
)
def test_loopback_needs_no_tokens(text, host):
    assert listening_address(text, None) == (host, 8080)


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "10.0.0.1", "proxy.example", "any.localhost"])
def test_any_other_address_needs_tokens(host):
    with pytest.raises(UsageError, match="--callers"):
        listening_address(f"{host}:8080", None)
    assert listening_address(f"{host}:8080", {"dev": "token"}) == (host.strip("[]"), 8080)
