"""`verify`, through the command line: 0 intact, 1 broken, 2 bad usage, 3 unproven."""

import json
import subprocess
import tracemalloc

import pytest

from shepdog_sidecar.record.verify import verify as walk
from shepdog_sidecar.version import VERSION
from tests.record.chains import PUBLIC_KEY, RUN, SERVED, chained, contents, copy_run, hash_of, lines_of
from tests.support import cli

LINES = lines_of(RUN)
HEAD, MIDDLE = hash_of(LINES[-1]), hash_of(LINES[4])
EDITED = LINES[3].replace(b'"status":200', b'"status":500')
(FORGED,) = chained([{"kind": "http"}], hash_of(LINES[2]))


def outcome(*arguments):
    done = cli("verify", *arguments)
    said = done.stdout + done.stderr
    assert said.count("\n") == 1, said
    return done.returncode, said


@pytest.fixture
def verify(tmp_path):
    def run(lines, *options):
        (tmp_path / "chain.jsonl").write_bytes(b"".join(lines))
        return outcome(tmp_path / "chain.jsonl", *options)

    return run


BROKEN = {
    "edit": ([*LINES[:3], EDITED, *LINES[4:]], "line 4: its content"),
    "edit with a new hash": ([*LINES[:3], FORGED, *LINES[4:]], "line 5: it does not follow"),
    "deletion": (LINES[:3] + LINES[4:], "line 4: it does not follow"),
    "first line deleted": (LINES[1:], "line 1: it does not follow"),
    "insertion": ([*LINES[:3], FORGED, *LINES[3:]], "line 5: it does not follow"),
    "repetition": (LINES[:4] + LINES[3:], "line 5: it does not follow"),
    "reordering": ([*LINES[:3], LINES[4], LINES[3], *LINES[5:]], "line 4: it does not follow"),
    "repeated key": ([*LINES[:3], b'{"status":500,' + LINES[3][1:]], "line 4: it repeats a JSON key"),
    "repeated inner key": (
        [*LINES[:3], LINES[3].replace(b'"name"', b'"name":"x","name"')],
        "line 4: it repeats",
    ),
    "after the seal": ([*LINES, *chained([{"kind": "seal"}], HEAD)], "line 10: it was added after the seal"),
    "not JSON": ([LINES[0], b"{oops\n", *LINES[1:]], "line 2: it is not JSON"),
    "not an object": ([b"[]\n"], "line 1: it is not a JSON object"),
    "no hash": ([b"{}\n"], "line 1: it has no prev and hash"),
    "too deep": ([b"[" * 100_000 + b"\n"], "line 1: it is not JSON"),
    "too long": ([b"{" * (17 << 20)], "line 1: it is over the limit"),
}


@pytest.mark.parametrize("change", BROKEN)
@pytest.mark.slow
def test_the_first_bad_line_is_named(verify, change):
    lines, words = BROKEN[change]
    code, said = verify(lines, "--allow-open")
    assert (code, said.startswith(f"BROKEN  {words}")) == (1, True), said


ENDS = {
    "sealed": (LINES, [], 0),
    "seal removed": (LINES[:-1], [], 3),
    "cut in a line": ([*LINES[:-1], LINES[-1][:50]], [], 3),
    "zeros after a power cut": ([*LINES[:-1], bytes(300)], [], 3),
    "empty": ([], [], 3),
    "empty and allowed open": ([], ["--allow-open"], 3),
    "allowed open": (LINES[:5], ["--allow-open"], 0),
    "ends at the head": (LINES[:5], ["--head", MIDDLE], 0),
    "ends at a short head": (LINES[:5], ["--head", MIDDLE[:16].upper()], 0),
    "goes on past the head": (LINES[:6], ["--head", MIDDLE], 3),
    "sealed past the head": (LINES, ["--head", MIDDLE], 0),
    "cut before the head": (LINES[:-1], ["--head", HEAD, "--allow-open"], 1),
    "rebuilt": (list(chained(contents([*LINES[:3], EDITED, *LINES[4:]]))), ["--head", HEAD], 1),
    "cut back to an earlier seal": (
        list(chained([{"kind": "start", "runtime": "serve"}, {"kind": "seal"}])),
        ["--head", hash_of(lines_of(SERVED)[-1])],
        1,
    ),
    "not a hash": (LINES, ["--head", "abc"], 2),
    "from Windows": ([b"\xef\xbb\xbf", *(line.replace(b"\n", b"\r\n") for line in LINES), b"\r\n"], [], 0),
    "in UTF-16": ([b"".join(LINES).decode().encode("utf-16")], [], 2),
    "another writer's": (list(chained([{"kind": "new", "é": [1.5]}, {}])), ["--allow-open"], 0),
    "a later format": (list(chained([{"kind": "start", "format": 3}])), [], 2),
}


@pytest.mark.parametrize("case", ENDS)
@pytest.mark.slow
def test_an_end_is_proven_only_by_a_seal_or_a_head(verify, case):
    lines, options, expected = ENDS[case]
    code, said = verify(lines, *options)
    assert code == expected, said


@pytest.mark.slow
def test_a_key_catches_a_rebuilt_chain(verify, tmp_path):
    rebuilt = contents([*LINES[:3], EDITED, *LINES[4:]])
    assert verify(chained(rebuilt))[0] == 0
    code, said = verify(chained(rebuilt), "--public-key", PUBLIC_KEY)
    assert (code, said) == (1, "BROKEN  line 9: the seal was not signed with this key\n")
    del rebuilt[-1]["signature"]
    assert verify(chained(rebuilt), "--public-key", PUBLIC_KEY) == (
        1,
        "BROKEN  line 9: the seal is not signed\n",
    )
    assert verify(chained(rebuilt[:-1]), "--public-key", PUBLIC_KEY, "--allow-open")[0] == 3

    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", tmp_path / "key.pem"], check=True)
    code, said = verify(LINES, "--public-key", tmp_path / "key.pem")
    assert (code, "-pubout" in said) == (2, True)


@pytest.mark.parametrize("name", ["scenario.yaml", "command.txt", "stdout.txt", "exchanges.jsonl"])
@pytest.mark.slow
def test_the_runs_other_files_are_bound_to_the_chain(tmp_path, name):
    path = copy_run(tmp_path) / name
    path.write_bytes(path.read_bytes() + b"\n")
    code, said = outcome(path.parent)
    assert (code, f"{name}, which was changed" in said) == (1, True)
    path.unlink()
    code, said = outcome(path.parent)
    assert (code, f"{name}, which is missing" in said) == (1, True)


def test_a_chain_cannot_bind_a_file_outside_its_folder(tmp_path):
    run = copy_run(tmp_path)
    files = {"../run/stdout.txt": contents(LINES)[-1]["files"]["stdout.txt"]}
    (run / "wire.jsonl").write_bytes(b"".join(chained([{"kind": "seal", "files": files}])))
    assert outcome(run) == (1, "BROKEN  line 1: it binds the file ../run/stdout.txt, which is missing\n")


@pytest.mark.slow
def test_the_stored_verdict_is_checked_by_judging_again(tmp_path):
    run = copy_run(tmp_path)
    assert "record.json was not checked" in outcome(run)[1]
    start, *rest = contents(LINES)
    (run / "wire.jsonl").write_bytes(b"".join(chained([start | {"version": VERSION}, *rest])))
    assert outcome(run) == (1, "BROKEN  record.json is the verdict of another chain\n")
    verdict = json.loads(cli("evaluate", run, "--json").stdout)
    (run / "record.json").write_text(json.dumps(verdict))
    code, said = outcome(run)
    assert (code, "not checked" in said) == (0, False)
    (run / "record.json").write_text(json.dumps(verdict | {"verdict": "PASS"}))
    assert outcome(run) == (1, "BROKEN  record.json was edited: its verdict does not follow from the chain\n")


def test_a_path_with_no_record_is_bad_usage(tmp_path):
    assert [outcome(path)[0] for path in (tmp_path, tmp_path / "absent")] == [2, 2]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_chain(tmp_path):
    (path := tmp_path / "long.jsonl").write_bytes(b"".join(chained(contents(LINES[3:4]) * 10_000)))
    tracemalloc.start()
    try:
        assert walk(path).lines == 10_000
        assert tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()
