"""A small recurrent network: a GRU each way, and the most that each unit sees."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Network:
    def __init__(self, weights: dict[str, Any]) -> None:
        #: Each word's vector, as signed bytes in base64. They count in `step`s.
        self.words: dict[str, str] = weights["words"]
        self._step: float = weights["step"]
        self._kinds: Array = np.array(weights["kinds"])
        # For the input and for the state, with the gates in PyTorch's order. Each row ends in its bias.
        self._forward, self._backward = ([*map(np.array, weights[way])] for way in ("forward", "backward"))
        self._output: Array = np.array(weights["output"])

    def scores(self, tokens: Sequence[tuple[str, int]]) -> list[float]:
        inputs = np.array([self._vector(word, kind) for word, kind in tokens])
        peaks = np.concatenate([_peaks(self._forward, inputs), _peaks(self._backward, inputs[::-1])])
        return [*map(float, _times(self._output, peaks))]

    def _vector(self, word: str, kind: int) -> Array:
        vector: Array = self._kinds[kind]
        if word not in self.words:
            return vector
        return vector + self._step * np.frombuffer(base64.b64decode(self.words[word]), np.int8)


def _peaks(weights: Sequence[Array], inputs: Array) -> Array:
    size = len(weights[1]) // 3
    state, peaks = np.zeros(size), np.full(size, -1.0)
    # A matrix product of this size would wake the other processors, and wait for them.
    for seen in np.einsum("ti,oi->to", inputs, weights[0][:, :-1]) + weights[0][:, -1]:
        kept = _times(weights[1], state)
        gates = 0.5 + 0.5 * np.tanh((seen[:-size] + kept[:-size]) / 2)
        new = np.tanh(seen[-size:] + gates[:size] * kept[-size:])
        state = new + gates[size:] * (state - new)
        peaks = np.maximum(peaks, state)
    return peaks


def _times(matrix: Array, vector: Array) -> Array:
    return matrix[:, :-1] @ vector + matrix[:, -1]
