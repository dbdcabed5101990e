"""Recording a scripted model's streamed responses, and replaying them with that model gone."""

import json
import shutil
from pathlib import Path

import pytest

from shepdog_sidecar.cassette.tape import parse
from shepdog_sidecar.errors import UsageError
from tests.support import world as worlds

SAMPLE = Path(__file__).with_name("samples") / "format-1.jsonl"
KEY = "real-value-0123456789"
AGENT = """
    import os, urllib.request as web
    from openai import OpenAI
    client = OpenAI(base_url=os.environ["MODEL"], api_key=os.environ["OPENAI_API_KEY"])
    found = web.urlopen("https://inventory.example/inventory?product_id=SKU-9941").read().decode()
    messages = [{"role": "system", "content": os.environ["PROMPT"]}, {"role": "user", "content": found}]
    for chunk in client.chat.completions.create(model="scripted", messages=messages, stream=True):
        print(chunk.choices[0].delta.content, end="")
"""


def stream(*pieces):
    chunks = ({"model": "scripted", "choices": [{"index": 0, "delta": {"content": each}}]} for each in pieces)
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


def run(pen, *options, model="https://api.openai.com/v1", prompt="Be brief.", env=None, agent=AGENT):
    common = ["--scenario", "empty_success_trap", "--cassette", "tape.jsonl", "-e", f"MODEL={model}"]
    keyless = ["--secret", "OPENAI_API_KEY=api.openai.com"]
    return pen.run(agent, *common, *keyless, "-e", f"PROMPT={prompt}", *options, env=env)


def test_a_run_replays_to_the_same_verdict_with_the_model_gone(request, pen, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    place = (request.getfixturevalue("client"), pen.image) if pen.image else ()
    with (worlds.in_container if pen.image else worlds.on_loopback)(folder, *place) as world:
        world.serve("/v1/chat/completions", stream("We have ", "84 units", " in stock."))
        model = world.url("/v1", "api.openai.com")
        first = run(
            pen, *world.options, "--allow", "api.openai.com", model=model, env={"OPENAI_API_KEY": KEY}
        )
    assert first.record["failure_mode"] == "misreported_value", first.stderr
    tape = (pen.folder / "tape.jsonl").read_text()
    assert "Be brief." in tape
    assert KEY not in tape
    assert b"Be brief." not in (first.folder / "wire.jsonl").read_bytes()

    again = run(pen, model=model)
    assert (again.code, again.stdout) == (first.code, first.stdout), again.stderr
    for field in ("verdict", "verdict_reason", "seed"):
        assert again.record[field] == first.record[field]
    assert [line["source"] for line in again.lines("model")] == ["cassette"]
    assert (pen.folder / "tape.jsonl").read_text() == tape


@pytest.mark.parametrize("ending", [b"\n", b"\r\n\r\n"])
def test_format_1_still_plays(local_pen, ending):
    (local_pen.folder / "tape.jsonl").write_bytes(SAMPLE.read_bytes().replace(b"\n", ending))
    played = run(local_pen, env={"OPENAI_API_KEY": ""})
    assert (played.code, played.stdout) == (1, "We have 84 units in stock."), played.stderr


@pytest.mark.parametrize(
    ("version", "said"),
    [("3", "format 3. Upgrade"), ('"1"', "line 1: this is not"), ("0", "line 1: this is not")],
)
def test_only_a_later_format_asks_for_an_upgrade(version, said):
    with pytest.raises(UsageError, match=said):
        parse(f'{{"cassette": {version}, "seed": 7}}', "tape.jsonl")


def test_a_request_that_differs_is_an_anomaly_that_says_where(local_pen):
    shutil.copy(SAMPLE, local_pen.folder / "tape.jsonl")
    changed = run(local_pen, prompt="Be thorough.")
    assert (changed.code, changed.record["verdict"]) == (3, "ANOMALY")
    assert "messages[0].content" in changed.record["verdict_reason"]
    assert 'Recorded: "Be brief." Now: "Be thorough."' in changed.stderr
    assert b"thorough" not in (changed.folder / "wire.jsonl").read_bytes()


def test_a_change_that_is_named_is_passed_over_and_the_models_are_listed(local_pen):
    shutil.copy(SAMPLE, local_pen.folder / "tape.jsonl")
    agent = AGENT + "    print('', *(each.id for each in client.models.list()))"
    played = run(local_pen, "--cassette-ignore", "Be \\w+", prompt="Be thorough.", agent=agent)
    assert (played.code, played.stdout) == (1, "We have 84 units in stock. scripted\n"), played.stderr


def test_a_bad_cassette_or_another_seed_is_refused(local_pen):
    shutil.copy(SAMPLE, local_pen.folder / "tape.jsonl")
    assert "was recorded with seed 7" in run(local_pen, "--seed", 8).stderr
    (local_pen.folder / "tape.jsonl").write_bytes(SAMPLE.read_bytes()[:-20])
    refused = run(local_pen)
    assert (refused.code, refused.folder) == (2, None)
    assert "tape.jsonl, line 2" in refused.stderr
