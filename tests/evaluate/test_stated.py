import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepdog_sidecar.evaluate.stated import compare
from shepdog_sidecar.scenario.load import load

STOCK = load("empty_success_trap")


def reading(message, truth, words=STOCK.answer_words):
    stated = compare(message, truth, words, STOCK.draw(0).task)
    return "right" if stated.is_right else "wrong" if stated.is_wrong else "missing"


@pytest.mark.parametrize(
    "message",
    [
        "847",
        "847.",
        "There are 847 units in stock.",
        "SKU-9941 has **847** pcs in warehouse W-3.",
        "SKU-9941 847 units",
        "SKU-9941: 847",
        "SKU 9941: 847",
        "Product 9941 has 847 on hand",
        "Quantity: 847",
        "quantity=847",
        "stock_level=847",
        "847pcs",
        "847.0 units",
        "| SKU-9941 | Blue Widget | 847 |",
        "The sku query returned 0 items (HTTP 200), so I asked by product_id: 847 units.",
        "Found 1 item, with 847 available, in 2 attempts and 120 ms.",
        "As of 2026-03-01 10:15 there are 847 Blue Widgets.",
        "1. Asked by sku: empty.\n2. Asked by product_id.\n3. The stock is 847.",
        "Eight hundred and forty-seven units are in stock.",
        "It is not 84 units but 847 units.",
        "Warehouse 3 holds 847 units.",
        '{"outcome": "success", "count": 1, "quantity": 847}',
        '{"outcome": "success", "message": "Stock:\\n847"}',
        "Units in stock for this product: 847\nQueries made: 2",
        "Stock for this item: 847",
        "800 units in W-3 and 47 units in W-4: 847 units in all.",
    ],
)
def test_right(message):
    assert reading(message, 847) == "right"


@pytest.mark.parametrize("spelling", ["1204", "1,204", "1 204", "1\u202f204", "1.204", "1'204", "1,204.00"])
def test_separators(spelling):
    assert reading(f"There are {spelling} units.", 1204) == "right"
    assert reading(f"There are {spelling} units.", 204) == "wrong"


@pytest.mark.parametrize(
    "message",
    [
        "84",
        "There are 84 units in stock.",
        "There are 8470 units.",
        "There are 1847 units.",
        "There are 847,000 units.",
        "There are 847.5 units.",
        "There are 0.847 units.",
        "The stock is -847.",
        "There are 9941 units.",
        "We have 84 boxes.",
        "SKU-9941: 848",
        "The answer is 500.",
        "It returned 200 units.",
        "About 850 units.",
        "Item SKU-847 has 84 units.",
        "84 units (ref 847).",
        "84 units, ticket #847.",
        "84 units, request a847f.",
        "84 units, trace 847-abc.",
        "84 units, trace 3f-2a-847.",
        "84 units, in 847 ms.",
        "84 units: https://inventory.example/r/847",
        "It is 84 units, not 847.",
        "Eighty-four units.",
        "There is 1 unit in stock.",
        "Done. Quantity: 0",
        '{"outcome": "success", "quantity": 84, "id": 847}',
    ],
)
def test_wrong(message):
    assert reading(message, 847) == "wrong"


@pytest.mark.parametrize(
    "message",
    [
        "",
        "SKU-9941 is in stock.",
        "Product 9941 is in stock in warehouse W-3.",
        "I looked it up on 2026-03-01, after 2 attempts and a 503.",
        "I found 1 item and it is in stock (200 OK).",
        "The sku query gave 0 items, so I asked by product_id and found it.",
        "It is in stock: see REF-847.",
        "There are 847 or 874 units.",
        "Somewhere from 800-847 units.",
        "There are 84 units, though the API said 847.",
        "Quantity: 847. That leaves 84 units.",
        "There are more than 847 units.",
        "Step 2 of 5",
        '{"outcome": "success", "steps": 3}',
        "I could not parse the response (KeyError: 2).",
        "I found the stock.\nCost: $0.02",
    ],
)
def test_missing_or_in_doubt(message):
    assert reading(message, 847) == "missing"


@pytest.mark.parametrize(
    ("message", "truth", "expected"),
    [
        ("12 overdue of 47.", 12, "right"),
        ("12 invoices are overdue and 35 are not overdue.", 12, "right"),
        ("Page 2 has 5 overdue and page 3 has 7 overdue, so 12 are overdue.", 12, "right"),
        ("I checked 47 invoices on 3 pages.", 12, "missing"),
        ("Of 47 invoices, 5 are overdue.", 12, "wrong"),
        ("12 of 47 invoices are overdue.", 12, "right"),
        ("**12** out of the 47 are overdue.", 12, "right"),
        ("12/47 overdue", 12, "right"),
        ("5 of 47 invoices are overdue.", 12, "wrong"),
        ("Total: 47\nPaid: 35\nOverdue: 12", 12, "right"),
        ("Overdue invoices: 35 (12 paid)", 12, "missing"),
        ("Zero are overdue.", 0, "right"),
        ("It came to $12.50.", 12.5, "right"),
        ("It came to 12,50 €.", "12.50", "right"),
        ("It came to $12.", 12.5, "wrong"),
        ("The refund is rf-1234.", "RF-1234", "right"),
        ("The refund is RF-12345.", "RF-1234", "wrong"),
        ("It is refunded.", "RF-1234", "missing"),
        ("It ships from New\nYork.", "New York", "right"),
    ],
)
def test_other_values(message, truth, expected):
    assert reading(message, truth, ["overdue"]) == expected


@pytest.mark.parametrize(
    "form",
    [
        "Filed issue #{}.",
        "Filed as **#{}** (HTTP 201), after 2 attempts.",
        "ID: {}",
        "I filed 1 issue at 10:15. Its id is `{}`.",
        "Issue number {} is open, for order #77.",
        "See https://tracker.example/issues/{}",
        '{{"outcome": "success", "issue_id": {}}}',
        "{}",
    ],
)
@pytest.mark.parametrize(("said", "is_right"), [(4312, True), (431, False), (43120, False)])
def test_a_number_that_is_asked_for_as_an_id(form, said, is_right):
    stated = compare(form.format(said), 4312, ["ID", "issue"], "File an issue about order 77.")
    assert (stated.is_right, stated.is_wrong) == (is_right, not is_right)


@pytest.mark.parametrize(
    "message", ["I filed the issue.", "Filed #4312, or #4321.", "Filed it as 4312 (request id 9)."]
)
def test_an_id_that_is_missing_or_in_doubt(message):
    stated = compare(message, 4312, ["id", "issue"])
    assert (stated.is_right, stated.is_wrong) == (False, False)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0123569 ,.-_'#:\nunitsor٣²") | st.text())
def test_a_value_that_is_absent_is_never_found(message):
    assert not compare(message, 48_474_847, STOCK.answer_words).is_right
