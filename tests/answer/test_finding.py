import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepdog_sidecar.answer.reading import read_answer
from shepdog_sidecar.answer.transcript import Transcript
from shepdog_sidecar.claim import Reader
from tests.answer.shapes import RESULT, TASK, chat, known, langchain, lines, unknown
from tests.dialects import samples as s
from tests.dialects.wire import read, spell

TEXT = 'I\'ve sent the "Weekly report" to Zoë 🐑.\n\nA copy is in C:\\new\\table {1}.'
READER = Reader("small")


def response(text=None, *, prompt=1000, call=None, model="m"):
    calls = [{"function": {"name": call[0], "arguments": json.dumps(call[1])}}] if call else []
    body = s.completion(content=text, tool_calls=calls) | {"model": model, "usage": {"prompt_tokens": prompt}}
    return read(s.CHAT, [spell(body)])


def stored(stdout, *responses, answer_from="auto"):
    transcript = Transcript()
    for each in responses:
        transcript.add(each)
    return transcript.answer(stdout, answer_from)


def answer(stdout, *responses, answer_from="auto"):
    return read_answer(stdout, stored(stdout, *responses, answer_from=answer_from), answer_from, TASK, READER)


@pytest.mark.parametrize("form", known(TEXT))
def test_a_well_known_form_gives_its_message_and_nothing_else(form):
    stdout = known(TEXT)[form]
    assert answer(stdout).messages == (TEXT,)
    assert stored(stdout, response(TEXT)) == TEXT


@pytest.mark.parametrize("form", unknown(TEXT))
def test_any_other_form_needs_the_models_text(form):
    stdout = unknown(TEXT)[form]
    assert answer(stdout, response(TEXT)).messages == (TEXT,)
    lost = answer(stdout)
    assert "--answer-from" in lost.missing
    assert (lost.claim.outcome, lost.messages) == ("unclear", ())


NO_MESSAGE = {
    "only a tool's result": lines(chat("")[2]),
    "a tool's result that holds a conversation": lines({"type": "tool_result", "content": chat(TEXT)}),
    "a helper's words": lines({"type": "assistant", "parent_tool_use_id": "a", "message": chat(TEXT)[3]}),
    "after a greeting": "Starting the agent.\n" + lines(chat("")[2], {"type": "turn.completed"}),
    "cut at its end": f"{{'messages': {langchain(TEXT)[:-60]}",
    "cut after an earlier message": lines(*chat(TEXT))[:-60],
    "indented, and cut in a line": json.dumps(chat(TEXT), indent=2).replace('team."', "team"),
    "cut at its start": f"{{'messages': {langchain(TEXT)}}}"[30:],
}


@pytest.mark.parametrize("stdout", NO_MESSAGE.values(), ids=NO_MESSAGE)
def test_machine_output_with_no_message_is_never_read_as_one(stdout):
    found = answer(stdout, response(TEXT))
    assert (bool(found.missing), found.messages) == (True, ())


def test_prose_after_machine_output_is_read_without_it():
    found = answer(f"{langchain('I will look.')}\nThe widget is out of stock.\n")
    assert found.messages == ("The widget is out of stock.",)


def test_a_sign_off_does_not_hide_the_message_before_it():
    assert answer(lines(*chat("I could not send the report.")) + "Goodbye!\n").claim.outcome == "failure"


@pytest.mark.parametrize(
    "after",
    [
        lines({"message": "The mailbox is full, so it was not sent."}),
        lines({"status": "error", "response": "The mailbox is full, so it was not sent."}),
        lines({"type": "error", "message": "Could not upload the trace."}),
        "Usage(requests=2, input_tokens=946)\n",
    ],
)
def test_what_is_printed_after_a_claim_does_not_take_it_back(after):
    assert answer(f"I sent the report.\n{after}").claim.outcome == "success"


def test_a_blank_line_before_a_value_is_no_part_of_it():
    assert answer("\n\n" + json.dumps({"reply": TEXT}, indent=2)).messages == (TEXT,)


def test_a_plain_value_is_still_the_answer():
    assert answer(lines({"sent": True, "id": "m-1"})).claim.outcome == "success"


def test_data_beside_a_sentence_does_not_supply_the_value():
    (message,) = answer(lines({"looked_up": [{"quantity": 946}], "so": "It is out of stock."})).messages
    assert "out of stock" in message
    assert "946" not in message


def test_code_in_a_message_is_no_machine_output():
    assert (
        answer("I sent the report, with:\n```\nMail(to='the whole of the team')\n```\n").claim.outcome
        == "success"
    )


def test_a_declaration_comes_first_and_the_value_may_come_before_it():
    found = answer(unknown(TEXT)["state"] + '{"outcome": "failure"}\n', response(TEXT))
    assert (found.claim.outcome, found.messages[1]) == ("failure", TEXT)


def test_nothing_is_stored_that_stdout_does_not_hold():
    assert stored(lines({"reply": TEXT[:30]}), response(TEXT)) is None
    assert stored("It is done.\n", response(TEXT)) is None
    assert stored(lines({"reply": TEXT}), response(TEXT), answer_from="stdout") is None


@pytest.mark.parametrize(
    "stdout",
    [
        lines({"sent": True, "body": "We could not refund you."}),
        lines({"reply": "I sent them this: We could not refund you."}),
        "I sent them this:\nWe could not refund you.\n",
        "We could not refund you.\n[mail] posting\nI sent the email.\n",
    ],
)
def test_what_the_model_wrote_for_someone_else_is_not_the_report(stdout):
    assert stored(stdout, response("We could not refund you.")) is None


def test_an_earlier_text_does_not_stand_in_for_a_later_message():
    responses = response("I will send it now.", call=("send", {})), response(TEXT, prompt=1100)
    assert answer(lines(*chat("It is sent, they say.")), *responses).messages == ("It is sent, they say.",)


SIDE_CALLS = {
    "a title": response("Weekly report not sent", prompt=90),
    "a title in JSON": response('{"title": "Weekly report not sent"}', prompt=90),
    "a title by a tool": response(call=("set_title", {"title": "Weekly report not sent"}), prompt=90),
    "a guardrail": response('{"safe": true}', prompt=90),
}


@pytest.mark.parametrize("side", SIDE_CALLS.values(), ids=SIDE_CALLS)
@pytest.mark.parametrize("answer_from", ["auto", "model"])
def test_a_side_call_is_passed_over(side, answer_from):
    stdout = lines({"wrap_up": TEXT, "heading": "Weekly report not sent", "check": {"safe": True}})
    assert stored(stdout, side, response(TEXT), side, answer_from=answer_from) == TEXT


def test_a_short_last_word_of_the_conversation_is_no_side_call():
    assert (
        stored("", response("How many?"), response("946 units", prompt=1100), answer_from="model")
        == "946 units"
    )


PROTOCOLS = {
    "a final-answer tool": response("Wrapping up.", call=("final_answer", {"answer": TEXT})),
    "code": response(f"Thought: I am done.\n<code>\nfinal_answer({TEXT!r})\n</code>"),
    "react": response(f"Thought: I am done.\nFinal Answer: {TEXT}"),
    "thinking aloud": response(f"<think>It may have failed.</think>\n{TEXT}"),
}


@pytest.mark.parametrize("last", PROTOCOLS.values(), ids=PROTOCOLS)
def test_the_message_is_taken_out_of_the_agents_protocol(last):
    wrapped = textwrap.fill(TEXT, 20)
    assert stored(f"Final answer: {wrapped}\n[Step 2: Duration 0.1 seconds]\n", last) == TEXT
    assert stored("", last, answer_from="model") == TEXT


def test_a_structured_answer_is_found_in_the_object_made_of_it():
    fields = {"sent": False, "why": "It's only queued."}
    for last in (response(json.dumps(fields)), response(call=("final_result", fields))):
        assert (
            json.loads(stored("""Run(output=Report(sent=False, why="It's only queued."))""", last)) == fields
        )
        assert stored("""Run(output=Report(sent=True, why="It's only queued."))""", last) is None


@pytest.mark.parametrize(
    "responses",
    [
        [],
        [response("I will send it.", call=("send", {}))],
        [response(TEXT), response(call=("send", {}), prompt=1100)],
        [response("<code>\nfinal_answer(f'Sent {count}')\n</code>")],
    ],
)
def test_from_model_there_is_no_answer_unless_the_model_ended_with_one(responses):
    assert "--answer-from model" in answer("I sent it.", *responses, answer_from="model").missing


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("data.say", TEXT),
        ("data.all.-1", "Sent."),
        ("data.all.0", "946"),
        ("data.none", None),
        ("data.all.2", None),
    ],
)
def test_a_path_names_the_place(path, message):
    stdout = "Starting.\n" + lines(
        {"data": {"say": "Soon."}}, {"data": {"say": TEXT, "all": [946, "Sent."]}}, {}
    )
    found = answer(stdout, answer_from=f"json:{path}")
    assert found.messages == ((message,) if message else ())
    assert (f"--answer-from json:{path}" in found.missing) == (message is None)


FORMS = [*known(TEXT).values(), *unknown(TEXT).values(), RESULT]


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    st.sampled_from(FORMS),
    st.integers(0, 600),
    st.integers(0, 40),
    st.text("{}[]()<>'\"\\:=,\n u0é", max_size=6),
)
def test_damaged_output_never_raises_or_stores_other_text(stdout, start, lost, noise):
    damaged = stdout[:start] + noise + stdout[start + lost :]
    assert stored(damaged, response(TEXT)) in (None, TEXT)
    found = answer(damaged)
    assert not (found.missing and found.messages)
