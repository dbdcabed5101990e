"""Writing records and traces for a test."""

import json

from shepdog_sidecar.record.chain import args_sha256
from shepdog_sidecar.record.writer import AppendOnly, ChainWriter


def on_wire(name, **arguments):
    return {"name": name, "args_sha256": args_sha256(arguments)}


def model(*calls, **fields):
    return {"kind": "model", "tool_calls": list(calls), **fields}


def mcp(*calls, **fields):
    return {"kind": "http", "mcp_calls": [call | {"failed": False} for call in calls], **fields}


def traced(name, **arguments):
    return {"name": name, "arguments": arguments}


def span(name, arguments=None, span_id="", operation="execute_tool"):
    values = {
        "gen_ai.operation.name": {"stringValue": operation},
        "gen_ai.tool.name": name and {"stringValue": name},
        "gen_ai.tool.call.arguments": arguments,
    }
    attributes = [{"key": key, "value": value} for key, value in values.items() if value]
    return {"spanId": span_id, "attributes": attributes}


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def write_record(folder, *lines, runtime="docker", sealed=True):
    chain = ChainWriter(AppendOnly(folder / "wire.jsonl"), "agent")
    chain.append("start", {"runtime": runtime})
    for line in lines:
        chain.append(line["kind"], line, line.get("caller"))
    if sealed:
        chain.seal({})
    chain.close()
    return folder / "wire.jsonl"


def write_trace(folder, *entries):
    path = folder / "trace.jsonl"
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return path
