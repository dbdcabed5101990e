"""A small recurrent network, in plain Python: a GRU each way, and the most that each unit sees."""

import base64
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import tanh
from operator import mul

Vector = Sequence[float]
#: Each row ends in its bias.
Matrix = Sequence[Vector]


@dataclass(frozen=True)
class Network:
    #: Each word's vector, as signed bytes in base64. They count in `step`s.
    words: dict[str, str]
    step: float
    kinds: Sequence[Vector]
    #: The weights for the input and for the state, with the gates in PyTorch's order.
    forward: Sequence[Matrix]
    backward: Sequence[Matrix]
    output: Matrix

    def scores(self, tokens: Sequence[tuple[str, int]]) -> list[float]:
        inputs = [self._vector(word, kind) for word, kind in tokens]
        return _times(self.output, [*_peaks(self.forward, inputs), *_peaks(self.backward, reversed(inputs))])

    def _vector(self, word: str, kind: int) -> Vector:
        if word not in self.words:
            return self.kinds[kind]
        own = array("b", base64.b64decode(self.words[word]))
        return [self.step * steps + rest for steps, rest in zip(own, self.kinds[kind], strict=True)]


def _peaks(weights: Sequence[Matrix], inputs: Iterable[Vector]) -> list[float]:
    size = len(weights[1]) // 3
    state, peaks = [0.0] * size, [-1.0] * size
    for each in inputs:
        seen, kept = _times(weights[0], each), _times(weights[1], state)
        gates = [0.5 + 0.5 * tanh((seen[unit] + kept[unit]) / 2) for unit in range(2 * size)]
        for unit in range(size):
            new = tanh(seen[2 * size + unit] + gates[unit] * kept[2 * size + unit])
            state[unit] = new + gates[size + unit] * (state[unit] - new)
        peaks = [*map(max, peaks, state)]
    return peaks


def _times(matrix: Matrix, vector: Vector) -> list[float]:
    return [sum(map(mul, row, vector)) + row[-1] for row in matrix]
