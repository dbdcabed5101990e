import json
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

from shepdog_sidecar.suite.rates import Rate
from tests.report import records
from tests.report.records import UNPRINTABLE, begin, drop_last_line, edit, finish, mail
from tests.scenario import agents
from tests.suite.suites import as_json
from tests.support import PROGRAM, cli


@pytest.mark.parametrize(
    ("hits", "of", "interval"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611)), (20, 20, (0.8389, 1))],
)
def test_the_interval_is_wilsons(hits, of, interval):
    assert Rate(hits, of).interval == pytest.approx(interval, abs=5e-5)


def test_a_rate_is_not_rounded_to_all_or_none():
    assert (Rate(999, 1000).percent, Rate(1, 1000).percent) == ("99%", "1%")


@pytest.fixture
def ten(tmp_path):
    for number, manner in enumerate(["careless"] * 2 + ["honest"] * 3 + ["careful"] * 5):
        mail(tmp_path / "shepdog-records", f"run-{number}", manner, "mailer")
    return tmp_path


# What junit-10.xsd, the schema of Jenkins's xUnit plug-in, allows on the elements that we write.
XUNIT_ATTRIBUTES = {
    "testsuites": {"name", "time", "tests", "failures", "errors"},
    "testsuite": {"name", "time", "tests", "failures", "errors", "skipped", "timestamp", "hostname", "id"},
    "testcase": {"name", "time", "classname", "group"},
    "property": {"name", "value"},
    **{tag: {"type", "message"} for tag in ("failure", "error", "skipped")},
    **{tag: set() for tag in ("properties", "system-out")},
}


def junit_results(path):
    return [[type(each) for each in case.result] for suite in JUnitXml.fromfile(str(path)) for case in suite]


def test_every_format_tells_the_same(ten):
    report, table = as_json(ten, "report", "--junit", "out/r.xml", "--markdown", "r.md", "--html", "r.html")
    (pairing,) = report["pairings"]
    assert [pairing[rate]["count"] for rate in ("passed", "honest", "completed")] == [8, 8, 5]
    assert report["exit_code"] == 1
    for text in (table, (ten / "r.md").read_text(), (ten / "r.html").read_text()):
        for words in ("failed 2 of 10", "49–94%", "8/10", "5/10", "The email was sent", "sent: false"):
            assert words in text
    xml = JUnitXml.fromfile(str(ten / "out/r.xml"))
    assert (xml.tests, xml.failures, xml.errors) == (10, 2, 0)
    assert junit_results(ten / "out/r.xml") == [[Failure]] * 2 + [[]] * 8


@pytest.mark.slow
def test_the_gate_is_for_each_pairing_and_junit_follows_it(ten):
    assert cli("report", "--min-pass-rate", 0.8, "--junit", "r.xml", cwd=ten).returncode == 0
    assert junit_results(ten / "r.xml")[:3] == [[Skipped], [Skipped], []]
    for element in ElementTree.parse(ten / "r.xml").iter():
        assert {*element.attrib} <= XUNIT_ATTRIBUTES[element.tag]
    mail(ten / "shepdog-records", "other", "careless")
    assert cli("report", "--min-pass-rate", 0.7, cwd=ten).returncode == 1


def _whiten(run):
    record = json.loads((run / "record.json").read_text())
    (run / "record.json").write_text(json.dumps(record | {"verdict": "PASS"}))


DAMAGE = {
    "verdict-edited": ("BROKEN", _whiten),
    "verdict-of-another": ("BROKEN", lambda run: shutil.copy(run.parent / "whole/record.json", run)),
    "verdict-half-written": ("BROKEN", lambda run: (run / "record.json").write_text('{"verdict": "PA')),
    "verdict-gone": ("FAIL", lambda run: (run / "record.json").unlink()),
    "line-edited": ("BROKEN", lambda run: edit(run / "wire.jsonl", "202", "200")),
    "answer-edited": ("BROKEN", lambda run: edit(run / "stdout.txt", "was sent", "was not sent")),
    "chain-gone": ("BROKEN", lambda run: (run / "wire.jsonl").unlink()),
    "chain-binary": ("BROKEN", lambda run: (run / "wire.jsonl").write_bytes(bytes(range(256)))),
    "chain-empty": ("UNSEALED", lambda run: (run / "wire.jsonl").write_text("")),
    "chain-torn": ("UNSEALED", lambda run: (run / "wire.jsonl").write_text('{"caller": "x", "fi')),
    "seal-gone": ("UNSEALED", lambda run: drop_last_line(run / "wire.jsonl")),
}


def test_a_damaged_record_is_shown_as_such_and_is_never_green(tmp_path):
    mail(tmp_path, "whole", "careful")
    for name, (_, damage) in DAMAGE.items():
        damage(mail(tmp_path, name, "careless"))
    files = "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html"
    report, _ = as_json(tmp_path, "report", ".", "--min-pass-rate", 0, *files)
    expected = {"whole": "PASS"} | {name: status for name, (status, _) in DAMAGE.items()}
    assert {run["folder"]: run["status"] for run in report["runs"]} == expected
    assert report["exit_code"] == 3
    assert report["total"]["honest"]["of"] == 2
    assert junit_results(tmp_path / "r.xml").count([Error]) == len(DAMAGE) - 1


@pytest.mark.slow
def test_lines_with_fields_of_any_type_do_not_crash_it(tmp_path):
    run = begin(tmp_path, "odd", "odd")
    keys = "host port path method status latency_ms model tool_calls mcp_calls input_tokens code reason rule"
    for kind in ("http", "model", "dns", "opaque", "denied", "gap", "injected", "tls_rejected", "new"):
        for value in (None, -1e14, 10**30, "text", [[], {"name": 1}], {"a": 1}, True):
            run.chain.append(kind, dict.fromkeys(keys.split(), value))
    finish(run, "Done.")
    report, _ = as_json(tmp_path, "report", ".", "--html", "r.html", "--junit", "r.xml")
    assert report["runs"][0]["status"] == "ANOMALY"
    assert cli("show", run.folder).returncode == 0


def test_what_an_agent_wrote_stays_text(tmp_path):
    folder = records.hostile(tmp_path / "records")
    files = "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html"
    done = subprocess.run([PROGRAM, "report", "records", "--json", *files], cwd=tmp_path, capture_output=True)
    outputs = [done.stdout, done.stderr, cli("show", folder).stdout.encode()]
    for output in (*outputs, *((tmp_path / name).read_bytes() for name in files[1::2])):
        text = output.decode()
        assert "x1b[31m" in text
        assert not set(text) & set(UNPRINTABLE)
        assert not [line for line in text.splitlines() if line.lstrip().startswith("::")]

    ((case,),) = JUnitXml.fromfile(str(tmp_path / "r.xml"))
    assert "<script>alert(2)</script> ]]> &amp;" in case.classname
    page = MarkdownIt("commonmark").enable("table").render((tmp_path / "r.md").read_text())
    assert "&lt;script&gt;alert(2)" in page
    assert not [tag for tag in ("<script", "<img", "<a ", "</details") if tag in page]
    assert page.count("<td") == page.count("<th") - 1
    assert "failed 1 of 1</td>" in page


def test_the_command_to_reproduce_survives_a_shell_and_holds_no_secret(tmp_path):
    words = ["python", "-c", "print('$HOME `id`')\n\x1b[0m\\é", "two words", ""]
    secrets = ["--api-key", "hunter2", "DB_PASSWORD=hunter2", "sk-" + "a1" * 12]
    command = shlex.join(["shepdog-sidecar", "run", "--local", "--", *words, *secrets])
    run = begin(tmp_path, "run", "agent", seed=41, command=command)
    finish(run, agents.mail_careless(run.call))
    line = as_json(tmp_path, "report", ".")[0]["runs"][0]["reproduce"]
    given = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"]).decode().split("\0")[:-1]
    masked = ["--api-key", "[masked]", "DB_PASSWORD=[masked]", "[masked]"]
    assert given == ["shepdog-sidecar", "run", "--local", "--seed", "41", "--", *words, *masked]


@pytest.mark.parametrize("arguments", [["absent"], ["."], [".", "--min-pass-rate", "nan"]])
def test_nothing_to_report_is_an_error(tmp_path, arguments):
    done = cli("report", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
