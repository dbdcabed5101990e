"""Writing a cassette as responses end, masked so that a replay can undo it.

A model can repeat only a secret that it was sent, and a replay is sent that secret again. So a mask in a
response need only say which masked part of a request, or which of the agent's variables, it stands for.
"""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from shepdog_sidecar.cassette.frames import edited
from shepdog_sidecar.cassette.tape import Answer, Entry, Mask, Question, entry_line, header_line, service_line
from shepdog_sidecar.policy.masking import MASK, Masker
from shepdog_sidecar.policy.masking.layers import Find, masked
from shepdog_sidecar.policy.masking.names import is_credential, is_words
from shepdog_sidecar.policy.masking.values import READINGS
from shepdog_sidecar.record.writer import AppendOnly

_LOGIN = re.compile(r"[\w.-]*:(.+)")


class Recording:
    def __init__(self, path: Path, seed: int, masker: Masker, has_services: bool = False) -> None:
        self._file = AppendOnly(path)
        # What a prompt's text teaches it must not change the record.
        self._masker = masker.apart()
        self._numbers: dict[str, int] = {}
        self._sources: dict[str, Mask] = {}
        for name, value in masker.held.items():
            self._note(value, Mask(variable=name))
        self.has_services = has_services
        self._file.add(header_line(seed, has_services))

    @property
    def masker(self) -> Masker:
        return self._masker

    def add_service(self, host: str, port: int, masked_exchange: dict[str, Any]) -> None:
        self._file.add(service_line(self._masker.text(host), port, masked_exchange))

    def add(self, asked: Question, answer: Answer) -> int:
        """How many values were masked in the answer that no replay can put back."""
        asked, request_masks = self._request(asked)
        response_masks: list[Mask | None] = []

        def mask(text: str) -> str:
            # A name means nothing here: a password that the model was not told, it made up.
            finds = [each for each in self._masker.find(text, by_name=False) if not self._is_example(each)]
            response_masks.extend(_masks(text, finds, self._source))
            return masked(text, finds)

        answer = replace(answer, body=edited(answer.body, mask))
        self._file.add(entry_line(Entry(asked, answer, tuple(request_masks), tuple(response_masks))))
        return sum(each is not None and each.secret is None and not each.variable for each in response_masks)

    def _request(self, asked: Question) -> tuple[Question, list[Mask | None]]:
        text = json.dumps([asked.path, asked.body])
        known, finds = self._masker.learned, self._masker.find(text)
        for find in finds:
            if find.level and is_credential(find.plain):
                self._masker.learn(find.plain)
            elif (login := _LOGIN.fullmatch(find.plain)) and is_credential(login[1]):
                self._masker.learn(login[1])
        if self._masker.learned > known:
            finds = self._masker.find(text)
        path, body = json.loads(masked(text, finds))
        return replace(asked, path=path, body=body), _masks(text, finds, self._numbered)

    def _numbered(self, value: str) -> Mask:
        if value not in self._numbers:
            self._numbers[value] = len(self._numbers)
            self._note(value, Mask(self._numbers[value]))
        return Mask(self._numbers[value])

    def _note(self, value: str, source: Mask) -> None:
        for spelling, spell in READINGS.items():
            form, mask = spell(value), replace(source, spelling=spelling)
            # The variable may not be set in a replay, but the request will be sent.
            if form not in self._sources or (self._sources[form].variable and not source.variable):
                self._sources[form] = mask

    def _source(self, value: str) -> Mask:
        return self._sources.get(value, Mask()) if value else Mask()

    def _is_example(self, find: Find) -> bool:
        """As in `postgres://user:password@localhost`, which a model writes from memory."""
        login = _LOGIN.fullmatch(find.value)
        return bool(login and is_words(login[1]) and find.value not in self._sources)


def _masks(text: str, finds: list[Find], source: Callable[[str], Mask]) -> list[Mask | None]:
    masks: list[Mask | None] = []
    position = 0
    for find in finds:
        masks += [None] * text.count(MASK, position, find.start)
        if not find.is_rest:
            masks.append(replace(source(find.value), depth=find.depth, number=find.is_number))
        position = find.end
    return masks + [None] * text.count(MASK, position) if finds else []
