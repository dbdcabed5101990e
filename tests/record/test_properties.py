"""No change to what a record says gets past `verify`."""

import json

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.evaluate.proof import prove
from shepdog_sidecar.record.writer import AppendOnly, ChainWriter
from tests.record.chains import PUBLIC_KEY, RUN, SERVED, chained, contents, copy_run, hash_of, lines_of

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)
chains = st.sampled_from([lines_of(RUN), lines_of(SERVED)])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def passes(scratch, content, head=None, key=None):
    # Some file systems sync a file that is overwritten.
    (scratch / "chain.jsonl").unlink(missing_ok=True)
    (scratch / "chain.jsonl").write_bytes(content)
    try:
        return prove(scratch / "chain.jsonl", head, False, key).exit_code == 0
    except UsageError:
        return False


def meaning(content):
    """All that a reader could learn, repeated keys included. None if it is not JSON Lines."""
    try:
        return repr(
            [json.loads(line, object_pairs_hook=sorted) for line in content.split(b"\n") if line.strip()]
        )
    except (ValueError, TypeError):
        return None


@st.composite
def spliced(draw, content):
    start = draw(st.integers(0, len(content)))
    end = start + draw(st.integers(0, 3) | st.integers(0, len(content)))
    return (
        content[:start]
        + draw(st.binary(max_size=3) | st.text('0189af",:{}\n', max_size=3).map(str.encode))
        + content[end:]
    )


@seeded
@given(chains.map(b"".join), st.data())
def test_any_change_to_the_bytes_is_caught(scratch, whole, data):
    changed = data.draw(spliced(whole))
    assert passes(scratch, changed) == (meaning(changed) == meaning(whole))


def test_cuts_and_flipped_bits_from_end_to_end_are_caught(scratch):
    whole = b"".join(lines_of(RUN)).rstrip()
    assert passes(scratch, whole)
    for at in range(len(whole) - 1, -1, -7):
        flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        assert not passes(scratch, whole[:at]), at
        assert not passes(scratch, flipped), at


@seeded
@given(chains, st.data())
def test_any_removal_repetition_or_move_of_lines_is_caught(scratch, lines, data):
    changed = list(lines)
    for _ in range(data.draw(st.integers(1, 3))):
        line = data.draw(st.sampled_from(lines))
        if line in changed and data.draw(st.booleans()):
            changed.remove(line)
        if data.draw(st.booleans()):
            changed.insert(data.draw(st.integers(0, len(changed))), line)
    assert passes(scratch, b"".join(changed)) == (changed == lines)


@settings(seeded, max_examples=100)
@given(chains, st.data(), values)
def test_a_chain_rebuilt_round_any_edit_is_caught_by_its_head_and_by_its_key(scratch, lines, data, value):
    edited = contents(lines)
    line = data.draw(st.sampled_from(edited))
    line[data.draw(st.sampled_from([*line, "new"]))] = value
    rebuilt = list(chained(edited))
    assume(hash_of(rebuilt[-1]) != hash_of(lines[-1]))
    assert not passes(scratch, b"".join(rebuilt), head=hash_of(lines[-1]))
    assert not passes(scratch, b"".join(rebuilt), key=PUBLIC_KEY)


@pytest.fixture(scope="module")
def run(scratch):
    return copy_run(scratch)


@seeded
@given(st.sampled_from(["scenario.yaml", "command.txt", "stdout.txt", "exchanges.jsonl"]), st.data())
def test_any_change_to_a_runs_other_files_is_caught(run, name, data):
    whole = (RUN / name).read_bytes()
    (run / name).write_bytes(changed := data.draw(spliced(whole)))
    try:
        assert prove(run, None, False, None).exit_code == (0 if changed == whole else 1)
    finally:
        (run / name).write_bytes(whole)


@settings(seeded, max_examples=100)
@given(
    st.lists(st.dictionaries(st.sampled_from(["a", "é", "\ud800", "🐑", ""]), values, max_size=3), max_size=3)
)
def test_whatever_is_written_follows_the_documented_rule(scratch, written):
    (path := scratch / "written.jsonl").write_bytes(b"")
    chain = ChainWriter(AppendOnly(path), "caller")
    for fields in written:
        chain.append("http", fields)
    chain.seal({})
    chain.close()
    lines = lines_of(path)
    assert list(map(hash_of, lines)) == list(map(hash_of, chained(contents(lines))))
    assert prove(path, chain.head, False, None).exit_code == 0
