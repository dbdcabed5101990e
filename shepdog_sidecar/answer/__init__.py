"""Finding the agent's final message, with no I/O. `docs/answers.md` is the manual."""

from shepdog_sidecar.answer.reading import Answer, read_answer
from shepdog_sidecar.answer.transcript import Transcript

__all__ = ["Answer", "Transcript", "read_answer"]
