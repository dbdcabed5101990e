"""Every cap on time and memory, and the two ways in which reading stops early."""

# One document, one event, or the arguments gathered for one response; after decompression.
MAX_BYTES = 64 * 1024 * 1024
# Compressed streams may run past MAX_BYTES, but only at a ratio that real text reaches.
MAX_EXPANSION = 64
MAX_ENCODINGS = 4
# Parsed, a three-byte `[],` takes twenty times its size, so bytes alone do not bound memory.
MAX_VALUES = 4_000_000
MAX_DEPTH = 1000
# MAX_BYTES of the smallest events that providers send.
MAX_EVENTS = 2_000_000
# Time goes by the event, so past this many they must average a size that could hold something.
FREE_EVENTS = 20_000
MIN_EVENT_BYTES = 32
# This many calls, with the longest names in the widest escapes, still fit on one line of the record.
MAX_CALLS = 10_000
MAX_TOOL_NAME = 128
MAX_MODEL_NAME = 256
# Characters of one response's text: thirty times a long report.
MAX_TEXT = 64 * 1024
MAX_TEXT_BLOCKS = 256

# How much of a body is looked at before it is taken for ordinary traffic.
GLANCE_BYTES = 16 * 1024
PROBE_BYTES = 1024 * 1024
PROBE_EVENTS = 1000


class OverCap(Exception):
    """Evidence was lost. `gap` is the word for the record."""

    def __init__(self, gap: str) -> None:
        self.gap = gap


class Unreadable(Exception):
    """The bytes are not what their encoding or framing says."""


DECODED_CAP = "decoded_cap"
VALUE_CAP = "value_cap"
EVENT_CAP = "event_cap"
CALL_CAP = "call_cap"
SOCKET_LOST = "socket_unreadable"
