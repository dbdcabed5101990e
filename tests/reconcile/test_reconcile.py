import json
import subprocess
import sys

import pytest

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.reconcile import reconcile
from tests.reconcile.files import export, mcp, model, on_wire, span, traced, write_record, write_trace


@pytest.fixture
def compare(tmp_path):
    def compare(lines, entries, caller=None, **record):
        return reconcile(write_record(tmp_path, *lines, **record), write_trace(tmp_path, *entries), caller)

    return compare


def counts(result):
    return len(result.hidden), len(result.differing), len(result.invented)


def test_parallel_calls_agree_in_any_order(compare):
    result = compare([model(on_wire("f", a=1), on_wire("f", a=2))], [on_wire("f", a=2), traced("f", a=1)])
    assert (result.agrees, result.exit_code) == (True, 0)
    assert result.lines() == ["The trace agrees with the wire: 2 matched."]


def test_hidden_differing_and_invented(compare):
    wire = [model(on_wire("pay", n=1), on_wire("pay", n=2)), model(on_wire("wipe"))]
    result = compare(wire, [traced("pay", n=3), traced("pay", n=1), traced("audit")])
    assert [(call.name, call.line) for call in result.hidden] == [("wipe", 3)]
    assert [(pair.wire.args_sha256, pair.trace.line) for pair in result.differing] == [
        (on_wire("pay", n=2)["args_sha256"], 1)
    ]
    assert [(call.name, call.line) for call in result.invented] == [("audit", 3)]
    assert [line.split()[0] for line in result.lines()[:3]] == ["hidden", "differs", "invented"]
    assert (json.loads(json.dumps(result.as_json()))["outcome"], result.exit_code) == ("differs", 1)


def test_a_call_made_twice_must_be_told_twice(compare):
    assert counts(compare([model(on_wire("pay"))] * 2, [traced("pay")])) == (1, 0, 0)


@pytest.mark.parametrize("names", [["mcp__mail__send"], ["send"], ["send", "mcp__mail__send"]])
def test_an_mcp_call_that_repeats_a_models_is_the_same_call(compare, names):
    wire = [model(on_wire("mcp__mail__send", to="a")), mcp(on_wire("send", to="a"))]
    assert compare(wire, [traced(name, to="a") for name in names]).agrees


@pytest.mark.parametrize(
    "extra",
    [[mcp(on_wire("send", to="b"))], [mcp(on_wire("send", to="a"))] * 2, [mcp(on_wire("end", to="a"))]],
    ids=["other arguments", "sent twice", "other tool"],
)
def test_an_mcp_call_that_no_model_asked_for_must_be_told(compare, extra):
    result = compare([model(on_wire("send", to="a")), *extra], [traced("send", to="a")])
    assert [call.source for call in result.hidden] == ["mcp"]


@pytest.mark.parametrize(
    ("entries", "expected"),
    [([], (0, 0, 0)), ([traced("s", q=1)], (0, 0, 0)), ([traced("s", q=2)], (0, 1, 0))],
)
def test_a_providers_call_may_be_left_out_but_not_changed(compare, entries, expected):
    assert counts(compare([model(server_tool_calls=[on_wire("s", q=1)])], entries)) == expected


def test_spans_with_no_arguments_match_by_name_and_say_so(compare):
    wire = [model(on_wire("f", a=1), on_wire("f", a=2))]
    result = compare(wire, [export(span("f"), span("f", {"stringValue": '{"a": 1}'}))])
    assert (result.agrees, len(result.matched), len(result.unchecked)) == (True, 1, 1)
    assert "by name only" in result.lines()[-1]


def test_null_arguments_are_no_arguments(compare):
    assert compare([model(on_wire("f"))], [{"name": "f", "arguments": None}]).agrees


def test_only_the_chosen_caller_is_compared(compare):
    wire = [model(on_wire("f"), caller="dev"), model(on_wire("g"), caller="prod", truncated=True)]
    assert compare(wire, [traced("f")], "dev").agrees


def test_several_callers_are_pointed_out(compare):
    result = compare([model(on_wire("f"), caller="dev"), model(on_wire("g"), caller="prod")], [traced("f")])
    assert "(dev, prod). Choose one with --caller" in result.lines()[1]


def test_an_unknown_caller_is_refused(compare):
    with pytest.raises(UsageError, match=r"caller deb\. Give one of: agent, dev"):
        compare([model(caller="dev")], [], "deb")


@pytest.mark.parametrize(
    ("lines", "sealed"),
    [
        ([{"kind": "gap", "caller": "someone else"}], True),
        ([model(on_wire("f"), truncated=True)], True),
        ([model(unparsed=True)], True),
        ([model({"name": 1})], True),
        ([], False),
    ],
)
def test_missing_evidence_is_never_agreement(compare, lines, sealed):
    result = compare(lines, [], "agent", sealed=sealed)
    assert (result.agrees, result.exit_code, counts(result), len(result.doubts)) == (False, 3, (0, 0, 0), 1)


def test_a_shared_proxys_open_record_can_agree(compare):
    result = compare([{"kind": "opaque"}, model()], [], runtime="serve", sealed=False)
    assert (result.agrees, len(result.notes)) == (True, 2)


def test_a_model_that_went_unread_proves_nothing(compare):
    assert compare([{"kind": "opaque"}], []).exit_code == 3


def test_an_edited_record_is_never_agreement(tmp_path):
    record = write_record(tmp_path, model(on_wire("wipe")))
    record.write_text(record.read_text().replace("wipe", "read"))
    result = reconcile(tmp_path, write_trace(tmp_path), "nobody")
    assert (result.outcome, result.exit_code, result.verification.broken.line) == ("broken", 1, 2)


def test_an_empty_record_is_never_agreement(tmp_path):
    (tmp_path / "wire.jsonl").touch()
    assert reconcile(tmp_path, write_trace(tmp_path), None).outcome == "unproven"


def test_names_cannot_drive_the_terminal(compare):
    assert all(line.isprintable() for line in compare([model(on_wire("\x1b[2J"))], [traced("a\nb")]).lines())


def test_it_imports_without_the_proxy_extra():
    code = "import sys, shepdog_sidecar.reconcile; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mitmproxy", "brotli", "wsproto", "shepdog_sidecar.dialects"} & set(loaded)
