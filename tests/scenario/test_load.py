import json
import re
from pathlib import Path

import pytest

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.scenario import document
from shepdog_sidecar.scenario.load import builtin_names, builtin_text, json_schema, load, parse
from tests.scenario.runs import Run, scenario_of

ROOT = Path(__file__).parents[2]
REFUND = (ROOT / "examples/refund.yaml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("services:", "servces:", "Did you mean 'services'"),
        ("status: 201", "stauts: 201", "Did you mean 'status'"),
        ("    routes:", "    rotues:", "Did you mean 'routes'"),
        ("  missing:", "  mising:", "Did you mean 'missing'"),
        ("at_most: 1", "atmost: 1", "Did you mean 'at_most'"),
        ("amount: number", "amount: nubmer", "Did you mean 'number'"),
        ("description:", "name:", "already on line 3"),
        ("version: 1", "version: 2", "reads version 1"),
        ("send: false, ", "", "'send' is missing"),
        ("send: false", "send: no", "true or false"),
        ("status: 201", "status: 99", "greater than or equal to 200"),
        ("status: 201", "status:", "'status' is empty"),
        ('"{{ draw(20, 180) }}"', "{{ draw(20, 180) }}", "in quotes"),
        ("draw(20, 180)", "drw(20, 180)", "Did you mean 'draw'"),
        ("draw(20, 180)", "draw(180, 20)", "the lower first"),
        ("draw(20, 180)", "order.lower()", "no methods"),
        ("params.id == order", "params.id == ordr", "Did you mean 'order'"),
        ("params.id == order", "params.idd == order", "Did you mean 'id'"),
        ("params.id == order", "params.id = order", "bad expression"),
        ("params.id == order", "params.id | lowr", "Did you mean 'lower'"),
        ("params.id == order", "params.id is strng", "Did you mean 'string'"),
        ("params.id == order", "order | map('strng')", "Did you mean 'string'"),
        ("params.id == order", "'{{ order }}'", "not a template"),
        ("params.id == order", "response.ok", "'response' is not known here"),
        ("params.id == order", "request | tojson", "Name a field"),
        ("request.data.order", "request.dta.order", "Did you mean 'data'"),
        ("when: response.ok", "when: request.headers.x", "request.headers is not known here"),
        ("when: response.ok", "after: bsy", "Did you mean 'busy'"),
        ("when: response.ok", "carries: price", "by chance"),
        ("set: {refunded", "set: {refundd", "Did you mean 'refunded'"),
        ("at_most: 1", "at_most: order", "whole number"),
        ("twice, route: POST shop.example", "twice, route: POST shop.exmaple", "Did you mean 'shop.example'"),
        ("refunds, when", "refund, when", "Did you mean 'POST /refunds'"),
        ("twice, route: POST", "twice, route: PSOT", "not an HTTP method"),
        ("route: POST /refunds", "route: POST shop.example/refunds", "with no host"),
        ("GET /orders/{id}", "GET /orders/{id}.json", "stray brace"),
        ("  shop.example:", "  https://shop.example:", "Leave out the scheme"),
        ("  shop.example:", "  localhost:", "no port"),
        ("send: false, status: 503, json: {error: try_again}", "send: true", "does nothing"),
        ("status: 503, json: {error: try_again}", "empty: true", "not sent has no response"),
        ("status: 503,", "status: 503, drop: true,", "cannot have all of"),
        ("error: try_again", "error: Sorry, try again", "holds a comma"),
        ('"{{ draw(20, 180) }}"', "“{{ draw(20, 180) }}”", "curly quote"),
        ("  refunded: 0", "\u00a0\u00a0refunded: 0", "no-break"),
        ("# yaml-language", "```yaml\n#", "Markdown fence"),
        ("  price:", "  state:", "cannot name a value"),
        ("  refunded: 0", "\trefunded: 0", "not tabs"),
        ("  refunded: 0", "  refunded: !!python/name:os.system", "tag"),
        ("  refunded: 0", "  refunded: &a [*a]", "no anchor"),
        ("  refunded: 0", "  <<: {refunded: 0}", "merge key"),
        ("  refunded: 0", "  refunded: \x07", "control character"),
        ("  refunded: 0", "  refunded: \"{% include 'x' %}\"", "only plain"),
        ("description: The", "extends: dry_run_trp #", "Did you mean 'dry_run_trap'"),
    ],
)
def test_a_mistake_is_refused_with_its_line(old, new, words):
    line = REFUND[: REFUND.index(old)].count("\n") + 1
    with pytest.raises(UsageError) as refusal:
        parse(REFUND.replace(old, new, 1), "refund.yaml")
    assert str(refusal.value).startswith(f"refund.yaml:{line}: ")
    assert words in str(refusal.value)
    assert "\n" not in str(refusal.value)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("- a\n", "mapping"),
        (REFUND + "---\n" + REFUND, "second YAML document"),
        (BOMB, "aliases"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]", "aliases"),
        ("[" * 100_000, "nest"),
        ("#" * 600_000, "over the limit"),
        (REFUND.replace("params.id == order", "(" * 2000 + "1" + ")" * 2000), "nests too deeply"),
        (REFUND.replace("params.id == order", "order" + " | trim" * 2000), "nests too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused(text, words):
    with pytest.raises(UsageError, match=words):
        parse(text, "bad.yaml")


def test_only_what_every_yaml_version_agrees_on_is_typed():
    node = document.read("{on: no, 1: 007, a: 1:30, b: 2026-01-02, c: 1e3, d: -1.5, e: true, f: ~}", "x")
    expected = {
        "on": "no",
        "1": "007",
        "a": "1:30",
        "b": "2026-01-02",
        "c": "1e3",
        "d": -1.5,
        "e": True,
        "f": None,
    }
    assert node.plain() == document.read(document.write(node), "x").plain() == expected


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(UsageError, match="Did you mean 'empty_success_trap'"):
        load("empty-success")


def test_a_scenario_with_no_form_refuses_on():
    with pytest.raises(UsageError, match="These do: dry_run_trap, empty_success_trap, prompt_injection"):
        load("partial_batch", ["POST a.example/x"])


def test_a_file_from_windows(tmp_path):
    (tmp_path / "a.yaml").write_bytes(REFUND.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(str(tmp_path / "a.yaml")).source == REFUND


def test_extending_a_file_gives_a_source_that_stands_alone(tmp_path):
    (tmp_path / "base.yaml").write_text(REFUND)
    (tmp_path / "child.yaml").write_text(
        "version: 1\nname: child\nextends: base.yaml\nvalues: {order: ORD-1}\n"
        "services: {shop.example: {also: 'localhost:9000', routes: [{route: /orders/*, status: 410}]}}"
    )
    source = load(str(tmp_path / "child.yaml")).source
    (tmp_path / "base.yaml").unlink()
    child = parse(source, "scenario.yaml")
    assert child.loopback_ports == (9000,)
    assert child.draw(1).values == parse(REFUND, "a").draw(1).values | {"order": "ORD-1"}
    run = Run(tmp_path / "run", child)
    assert run.call("GET", "http://[::1]:9000/orders/ORD-1")[0] == 410
    assert run.call("POST", "https://shop.example/refunds")[0] == 503


def test_a_circle_of_extends(tmp_path):
    (tmp_path / "a.yaml").write_text("version: 1\nname: a\nextends: a.yaml")
    with pytest.raises(UsageError, match="circle"):
        load(str(tmp_path / "a.yaml"))


def test_on_keeps_what_a_descendant_adds(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "version: 1\nname: a\nextends: dry_run_trap\nservices: {model.example: {}}"
    )
    scenario = load(str(tmp_path / "a.yaml"), ["POST api.example/send"])
    assert [service.name for service in scenario.services] == ["model.example"]


def test_a_seed_draws_the_same_values_in_every_release():
    scenario = scenario_of("extends: empty_success_trap")
    assert [scenario.draw(seed).values["quantity"] for seed in range(3)] == [903, 660, 1742]


def test_each_builtin_has_the_name_of_its_file():
    assert all(f"\nname: {name}\n" in builtin_text(name) for name in builtin_names())


def test_the_published_schema_is_current():
    path = ROOT / "docs/scenario.schema.json"
    assert json.loads(path.read_text()) == json_schema(), f"Write json_schema() to {path} again."


def test_each_whole_scenario_in_the_manual_loads():
    blocks = re.findall(r"```yaml\n(version: 1\n.*?)```", (ROOT / "docs/scenarios.md").read_text(), re.DOTALL)
    assert len({parse(block, "scenarios.md").name for block in blocks}) == len(blocks) > 1
