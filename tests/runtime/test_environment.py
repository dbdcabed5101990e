import pytest

from shepdog_sidecar import UsageError
from shepdog_sidecar.runtime.environment import read_env_file

CLEAN = "MODE=fast\nGREETING=hello there\nURL=https://api.example/#top\nPRICE=$5\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "  \n\n# a comment\n").encode(),
        CLEAN.replace("MODE=fast", "export MODE = fast").replace("hello there", '"hello there"').encode(),
    ],
)
def test_an_env_file_as_people_save_it(tmp_path, content):
    (tmp_path / ".env").write_bytes(content)
    expected = {"MODE": "fast", "GREETING": "hello there", "URL": "https://api.example/#top", "PRICE": "$5"}
    assert read_env_file(tmp_path / ".env") == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [(b'A=1\n\nB="top secret\n', "line 3"), (b"A: secret\n", "line 1"), (CLEAN.encode("utf-16"), "UTF-8")],
)
def test_a_bad_env_file_is_named_and_not_quoted(tmp_path, content, words):
    (tmp_path / ".env").write_bytes(content)
    with pytest.raises(UsageError, match=words) as raised:
        read_env_file(tmp_path / ".env")
    assert "secret" not in str(raised.value)
