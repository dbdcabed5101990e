"""Writing a cassette as responses end."""

from pathlib import Path

from shepdog_sidecar.cassette.tape import Answer, Question, entry_line, header_line
from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.record.writer import AppendOnly


class Recording:
    def __init__(self, path: Path, seed: int, masker: Masker) -> None:
        self._file = AppendOnly(path)
        self._masker = masker
        self._file.add(header_line(seed))

    def add(self, asked: Question, answer: Answer) -> None:
        self._file.add(entry_line(asked, answer, self._masker))
