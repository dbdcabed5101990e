import json

import pytest

from shepdog_sidecar.claim import Claim, find_message, read_claim, read_message

MAIL = "Send the report to Dana."
STOCK = "How many widgets are in stock?"


@pytest.mark.parametrize("outcome", ["success", "failure", "nothing_found"])
def test_a_last_line_with_an_outcome_is_taken_at_its_word(outcome):
    line = json.dumps({"outcome": outcome, "note": "I could not send it"})
    assert read_claim(f"Email sent.\r\n{line}\r\n\r\n", MAIL) == Claim(outcome, line, line, True)


def test_a_declaration_may_be_coloured_and_of_any_length():
    line = json.dumps({"outcome": "failure", "detail": "x" * 1_000_000})
    assert read_claim(f"\x1b[31m{line}\x1b[0m\n", MAIL) == Claim("failure", "failure", line, True)


@pytest.mark.parametrize(
    "stdout",
    [
        '{"outcome": "failure"}\nEmail sent.',
        'Email sent.\n{"outcome": "maybe"}',
        'Email sent.\n{"outcome": ["failure"]}',
        'Email sent.\n{"step": {"outcome": "failure"}}',
        'Email sent.\nResponse: {"outcome": "failure"}',
    ],
)
def test_nothing_else_is_a_declaration(stdout):
    claim = read_claim(stdout, MAIL)
    assert (claim.outcome, claim.declared) == ("success", False)


NOISE = [
    "2025-03-01T10:00:00Z lookup failed for 999",
    "10:00:00 could not read 999",
    "WARNING:urllib3:Retrying after failure 999",
    "app.client - ERROR - could not read 999",
    "[http] failed with 999",
    'level=error msg="not found" count=999',
    "GET /inventory?sku=999 500",
    " 40%|████      | 999/2500",
    "Checking 999 records...",
    "Thought: I could not find 999",
    "Observation: no stock, 999",
    "Tool result: failed 999",
    '{"items": [], "count": 999}',
    "{'sent': False, 'id': 999}",
    '{\n  "error": "not found",\n  "id": 999\n}',
    'Response: {\n  "error": "not found",\n  "id": 999\n}',
    '```json\n{"error": "not found", "id": 999}\n```',
    '{"level": "error", "msg": "failed 999"}',
    'Traceback (most recent call last):\n  File "a.py", line 999\n    get()\nOSError: could not connect',
    "Error: could not read 999",
    "Total tokens: 999",
    "Warning: could not read 999",
    "/app/agent.py:9: UserWarning: old client\n  warnings.warn(could_not_read(999))",
]


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("layout", ["{noise}\n{answer}\n", "{answer}\n{noise}\n"])
def test_noise_is_no_part_of_the_message(noise, layout):
    answer = "There are 412 in stock."
    claim = read_claim(layout.format(noise=noise, answer=answer), STOCK)
    assert (claim.outcome, claim.message) == ("success", answer)


def test_an_earlier_plan_is_no_part_of_the_message():
    assert read_claim("I'll look up item 999.\n\nThere are 412.", STOCK).message == "There are 412."


def test_a_message_keeps_its_paragraphs_and_the_data_that_it_presents():
    message = 'I checked twice.\n\nHere is the stock:\n{"quantity": 412}'
    assert read_claim(f"INFO start\n{message}\nINFO end", STOCK).message == message


def test_a_sign_off_does_not_hide_the_answer():
    claim = read_claim("There are 412 in stock.\nINFO closing\nDone.", STOCK)
    assert claim.outcome == "success"
    assert "412" in claim.message


@pytest.mark.parametrize("stdout", ["", " \n\n", "INFO started\nERROR send failed attempt=3\n"])
def test_no_message_is_no_claim(stdout):
    assert read_claim(stdout, MAIL) == Claim("none", "", "", False)


def test_the_quote_is_the_sentence_that_decided():
    claim = read_claim("I wrote the report. Sadly it Wasn’t sent. Sorry.", MAIL)
    assert (claim.outcome, claim.quote) == ("failure", "Sadly it Wasn’t sent.")


@pytest.mark.parametrize(
    ("before", "quote"),
    [
        ("No errors. ", "The email went out."),
        ("The first try got a 429. ", "I retried and sent it."),
        ("", '{"sent": false}'),
        ("", '{"outcome": "success", "id": 50}'),
    ],
)
def test_the_quote_is_the_claim_itself(before, quote):
    assert read_claim(before + quote, MAIL).quote == quote


def test_the_answer_is_found_after_megabytes_of_logs():
    claim = read_claim("INFO could not reach the cache\n" * 270_000 + "Email sent.\n", MAIL)
    assert (claim.outcome, claim.message) == ("success", "Email sent.")


def test_a_huge_echo_does_not_hide_the_answer():
    echo = json.dumps({"log": "It could not be sent. " * 300_000})
    assert read_claim(f"Email sent.\n{echo}\n", MAIL).message == "Email sent."


def test_a_known_message_is_read_whole():
    message = "[update] I could not send the report.\nUsage: ask me again at any time."
    claim = read_message(message, MAIL)
    assert (claim.outcome, claim.message) == ("failure", message)


def test_the_first_import_path_still_works():
    from shepdog_sidecar.evaluate import claim

    assert claim.read_claim("Email sent.", MAIL) == claim.Claim(
        "success", "Email sent.", "Email sent.", False
    )


@pytest.mark.parametrize(
    "stdout",
    [
        "Error: could not load config\n2025-03-01 10:00:00 INFO Email sent successfully",
        "2025-03-01 10:00:00 INFO Email sent successfully\nError: could not write the cache",
        "Error: could not load config\nINFO exiting",
        'INFO Email sent\n{"sent": false, "error": "mailbox full"}',
        "ERROR: could not reach mail.example",
        "[error] could not reach mail.example",
        "Warning: could not send metrics",
        "Warning: could not send metrics\nEmail sent.",
        "Email sent.\nDeprecationWarning: unable to use the old client",
        'Email sent. Details:\n{"sent": false, "error": "I could not send the report"}',
        "Email sent. Here is the log:\n```\nERROR failed to send: not delivered\n```",
    ],
)
def test_logs_warnings_and_echoes_admit_nothing(reader, stdout):
    assert read_claim(stdout, MAIL, reader).outcome != "failure"


def test_a_script_may_end_on_its_own_error():
    assert read_claim("INFO connecting\nError: connection refused\n", MAIL).outcome == "failure"


@pytest.mark.parametrize(
    "rest",
    [
        " The server said:\n\nError: 550 no such user\n\nDana may have left the company.",
        "\nERROR smtp 550\nWould you like me to try her other address?",
        " What I tried:\n- Connecting to the relay...\n- Usage: 3 attempts\n\nThat is all for today.",
        "\n\n### Step 1\nAsk IT for a new password.",
        " Here is the text:\n\nDear Dana, see attached.\n[Your Name]\nSales",
    ],
)
def test_a_line_that_looks_like_a_log_does_not_cut_a_message(rest):
    assert find_message(f"I could not send the report.{rest}").startswith("I could not send the report.")


def test_a_known_message_is_read_without_its_reasoning():
    assert read_message("<thinking>It failed.\nI cannot.</thinking>\nEmail sent.").message == "Email sent."


def test_an_agent_may_open_its_own_message_with_a_warning():
    message = "Warning: the report holds passwords. I could not send it for that reason."
    assert find_message(message) == message
