import pytest

from shepdog_sidecar.scenario.document import Node, read
from shepdog_sidecar.scenario.templates import Failed, template

DATA = {"items": [{"n": 2}, {"n": 3}], "text": '{"a": [1]}', "big": "x" * 1_000_000, "nothing": None}


def render(text):
    return template(Node(text, "t.yaml", 3), {"data": None})({"data": DATA})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ data.items[0].n + 1 }}", 3),
        ("{{ data.items | map(attribute='n') }}", [2, 3]),
        ("{{ data.items | map(attribute='n') | sum }} in all", "5 in all"),
        ("{{ '007' }}", "007"),
        ("{{ (data.text | fromjson).a }}", [1]),
        ("{{ 'oops' | fromjson }}", None),
        ("{{ {'a': '<é>'} | tojson }}", '{"a": "<\\u00e9>"}'),
        ("is {{ true }}, {{ data.items[0] }}{{ none }}", 'is true, {"n": 2}'),
        ("{{ data.no.such[3].field }}", None),
        ("{{ [data.no > 0, 0 < data.no, data.no is defined, 1 in data.no] }}", [False] * 4),
        ("{{ [data.no | length, data.no | int, 'nan' | float, '12.7' | int] }}", [0, 0, 0.0, 12]),
        ("{{ '12345678901234567891' | int }}", 12345678901234567891),
        ("{{ data.nothing | default(4) }}", 4),
        ("{{ '%.2f' | format(3) }}", "3.00"),
        ("{% for each in data.items %}{{ loop.index }}={{ each.n }};{% endfor %}\n", "1=2;2=3;\n"),
        ("{% for key, n in data.items[0] | items %}{% set m = n * 2 %}{{ key ~ m }}{% endfor %}", "n4"),
        ("{{ [data.__class__, ''.__class__.__mro__, range.__globals__, data.keys] }}", [None] * 4),
    ],
)
def test_value(text, expected):
    result = render(text)
    assert (result, type(result)) == (expected, type(expected))


def test_each_builds_a_list():
    node = read('{$each: data.items, $give: {"k{{ index }}": "{{ item.n }}"}}', "t.yaml")
    assert template(node, {"data": None})({"data": DATA}) == [{"k0": 2}, {"k1": 3}]


@pytest.mark.parametrize(
    "text",
    [
        "{{ 9 ** 9 ** 9 }}",
        "{{ (9 ** 70) ** 70 }}",
        "{{ 'x' * 10 ** 10 }}",
        "{{ [1] * 10 ** 10 }}",
        "{{ '%999999999d' % 1 }}",
        "{{ '%999999999d' | format(1) }}",
        "{{ 5 | round(-999999999) }}",
        "{{ range(10 ** 10) }}",
        "{{ data.big | replace('x', data.big) }}",
        "{{ range(9999) | join(data.big) }}",
        "{{ range(9999) | map('replace', '', data.big) }}",
        "{% for a in range(9999) %}{% for b in data.big %}{% endfor %}{% endfor %}",
        "{% for a in range(9999) %}{{ data.big }}{% endfor %}",
        "{% for a in range(9999) %}" + "x" * 99_999 + "{% endfor %}",
        "{% for a in range(9999) if 'y' in data.big %}{% endfor %}",
        "{% set a = data.big %}" + "{% set a = a ~ a %}" * 40,
        "{% set a = data.big %}" + "{% set a = a + a %}" * 40,
        "{% set a = 1 %}" + "{% set a = [a, a] %}" * 60 + "{{ a }}",
        "{{ 1 / 0 }}",
        "{{ data.no + 1 }}",
        "{{ range }}",
    ],
    ids=lambda text: text[:50],
)
def test_an_expression_fails_within_its_budget(text):
    with pytest.raises(Failed, match=r"^t\.yaml:3: "):
        render(text)


def test_nested_each_shares_one_budget():
    node = read("{$each: range(9999), $give: {$each: range(9999), $give: 1}}", "t.yaml")
    with pytest.raises(Failed, match="steps"):
        template(node, {})({})
