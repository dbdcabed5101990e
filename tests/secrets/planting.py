"""Bodies of every kind, each with a secret planted in it, and wrappers that put one body inside another."""

import html
import json
import re
import shlex
import string
from email.parser import Parser
from urllib.parse import parse_qsl, quote, unquote, urlencode
from xml.etree import ElementTree

NAMES = [
    *("password", "access_token", "refreshToken", "client_secret", "api_key", "X-Api-Key", "sig", "jwt"),
    *(
        "token",
        "SecretAccessKey",
        "X-Amz-Signature",
        "Authorization",
        "passwd",
        "private_key",
        "SecretString",
    ),
]
# It stands beside each secret, and must come through.
KEPT = "ord_8842"


def made_up(dice):
    return (
        "Zq"
        + "".join(dice.choices(string.ascii_letters, k=9))
        + "7"
        + "".join(dice.choices(string.digits, k=8))
    )


def multipart(**parts):
    each = (f'--b0\r\nContent-Disposition: form-data; name="{k}"\r\n\r\n{v}\r\n' for k, v in parts.items())
    return "".join(each) + "--b0--\r\n"


def events(values):
    return "".join(f"data: {json.dumps(each)}\n\n" for each in values)


def pieces(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


def _parts(text):
    message = Parser().parsestr(f"Content-Type: multipart/form-data; boundary=b0\r\n\r\n{text}")
    return [part.get_param("name", header="content-disposition") for part in message.get_payload()]


def _events(text):
    return [_shape(json.loads(line[6:])) for line in text.split("\n") if line.startswith("data: ")]


def _shape(value):
    if isinstance(value, dict):
        return {name: _shape(item) for name, item in value.items()}
    return [*map(_shape, value)] if isinstance(value, list) else type(value)


# What a parser of each kind makes of a body, less its values.
STRUCTURE = {
    "json": lambda text: _shape(json.loads(text)),
    "form": lambda text: [name for name, _ in parse_qsl(text, strict_parsing=True)],
    "multipart": _parts,
    "xml": lambda text: [(each.tag, [*each.attrib]) for each in ElementTree.fromstring(text).iter()],
    "events": _events,
    "text": lambda text: text.count("\n"),
}

BODIES = {
    "json:top": lambda n, s: json.dumps({n: s, "id": KEPT}),
    "json:last": lambda n, s: json.dumps({"id": KEPT, n: s}, indent=2),
    "json:deep": lambda n, s: json.dumps({"a": [{"b": [1, {n: s}]}], "id": KEPT}, separators=(",", ":")),
    "json:held": lambda n, s: json.dumps({n: {"value": s, "id": KEPT}}),
    "json:listed": lambda n, s: json.dumps({n: [s], "id": KEPT}),
    "json:labelled": lambda n, s: json.dumps([{"name": n, "value": s}, {"name": "id", "value": KEPT}]),
    "json:label after": lambda n, s: json.dumps([{"value": s, "name": n}, KEPT]),
    "json:pair": lambda n, s: json.dumps([[n, f"Bearer {s}"], ["id", KEPT]]),
    "json:argv": lambda n, s: json.dumps(["tool", f"--{n}", s, KEPT]),
    "json:escaped url": lambda n, s: (
        json.dumps({"next": f"https://a.example/?id={KEPT}&{n}={s}"})
        .replace("&", "\\u0026")
        .replace("/", "\\/")
    ),
    "form:first": lambda n, s: urlencode({n: s, "id": KEPT}),
    "form:last": lambda n, s: urlencode({"id": KEPT, n: s}),
    "form:nested": lambda n, s: urlencode({f"user[{n}]": s, "id": KEPT}),
    "multipart:first": lambda n, s: multipart(**{n: s, "id": KEPT}),
    "multipart:last": lambda n, s: multipart(**{"id": KEPT, n: s}),
    "xml:element": lambda n, s: f"<r><id>{KEPT}</id><{n}>{s}</{n}></r>",
    "xml:prefixed": lambda n, s: (
        f'<r xmlns:w="urn:w"><w:{n} Type="t">\n {s}\n</w:{n}><id>{KEPT}</id></r>'.replace("\n", " ")
    ),
    "xml:attribute": lambda n, s: f'<r id="{KEPT}" {n}="{s}"/>',
    "xml:cdata": lambda n, s: f"<r><{n}><![CDATA[{s}]]></{n}><id>{KEPT}</id></r>",
    "xml:held": lambda n, s: f"<r><{n}><v>{s}</v></{n}><order>{KEPT}</order></r>",
    "xml:labelled": lambda n, s: f'<r><p name="{n}">{s}</p><add key="{n}" value="{s}"/><p>{KEPT}</p></r>',
    "events:field": lambda n, s: events([{"id": KEPT}, {n: s}]),
    "text:url": lambda n, s: f"See https://a.example/x?{n}={s}&id={KEPT} for more.",
    "text:fragment": lambda n, s: f"https://a.example/{KEPT}#{n}={s}",
    "text:login": lambda n, s: f"postgres://me:{s}@db/{KEPT}",
    "text:flag": lambda n, s: f"tool --{n} {s} {KEPT}",
    "text:joined flag": lambda n, s: f"tool --{n}={s} {KEPT}",
    "text:variable": lambda n, s: f"export {n.upper().replace('-', '_')}='{s}'; tool {KEPT}",
    "text:curl": lambda n, s: shlex.join(["curl", "-H", f"{n}: Bearer {s}", "-u", f"me:{s}", KEPT]),
    "text:header": lambda n, s: f"HTTP/1.1 200 OK\r\n{n}: {s}\r\nX-Id: {KEPT}\r\n",
    "text:cookie": lambda n, s: f"Cookie: a=b; sid={s}\nX-Id: {KEPT}",
    "text:repr": lambda n, s: repr({"headers": {n: s}, "id": KEPT}),
    "text:graphql": lambda n, s: f'mutation {{ login({n}: "{s}", id: "{KEPT}") {{ ok }} }}',
    "text:cut json": lambda n, s: json.dumps({"id": KEPT, n: s})[:-2],
}

STREAMS = {
    "openai": lambda p: {"choices": [{"delta": {"content": p}, "index": 0}]},
    "openai tool": lambda p: {
        "choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": p}}]}}]
    },
    "anthropic": lambda p: {"type": "content_block_delta", "index": 1, "delta": {"partial_json": p}},
    "responses": lambda p: {"type": "response.output_text.delta", "output_index": 0, "delta": p},
    "gemini": lambda p: {"candidates": [{"content": {"parts": [{"text": p}]}}]},
}

WRAPPERS = {
    "json:string": lambda body: json.dumps({"log": body}),
    "json:mcp": lambda body: json.dumps(
        {"jsonrpc": "2.0", "result": {"content": [{"type": "text", "text": body}]}}
    ),
    "form:payload": lambda body: urlencode({"payload": body, "v": 1}),
    "xml:text": lambda body: f"<r><m>{html.escape(body.replace(chr(27), ''))}</m></r>",
    "multipart:file": lambda body: multipart(file=body.replace("--b0", "--b1")),
    "text:redirect": lambda body: f"https://a.example/login?next={quote(body, '')}",
    "text:log": lambda body: f"12:00 \x1b[32mINFO\x1b[0m got {body!r}",
    "events:whole": lambda body: events([{"a": 1}, {"result": body}]),
    **{
        f"events:{name}": lambda body, event=event: events(map(event, pieces(body, 4)))
        for name, event in STREAMS.items()
    },
}


def traces(planted, text):
    """Where those were planted of which a part can be had, by decoding the text or joining its events."""
    joined = "".join(re.findall(r'(?:content|arguments|partial_json|delta|text)\\*": ?\\*"([^"\\]*)', text))
    readings = "\0".join((text, joined, unquote(text)))
    return [
        place
        for place, secret in planted.items()
        if any(secret[at : at + 8] in readings for at in range(0, len(secret) - 7, 4))
    ]
