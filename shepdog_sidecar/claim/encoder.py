"""The pretrained encoder with our adapter, on numpy. `training/encoder.py` makes the adapter."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]
from tokenizers import Tokenizer

from shepdog_sidecar.claim import base
from shepdog_sidecar.claim.excerpt import excerpt
from shepdog_sidecar.claim.outcome import LABELS, Outcome, Scores

Array = NDArray[np.float32]

_HEADS, _LAYERS, _ROWS = 12, 6, 16
#: The base's matrices, under the adapter's names.
_MATRICES = {
    "attend": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "mix": ("attention.output.dense",),
    "widen": ("intermediate.dense",),
    "narrow": ("output.dense",),
}


class Encoder:
    def __init__(self, folder: Path, adapter: Path) -> None:
        base.check(folder)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        # More threads gain little at this size, and on a busy machine they wait for each other.
        self._threads = ThreadpoolController()
        with np.load(adapter) as stored:
            weights = {name: stored[name].astype(np.float32) for name in stored}
        with safe_open(folder / "model.safetensors", "numpy") as file, self._threads.limit(limits=1):
            self._words: Array = file.get_tensor("embeddings.word_embeddings.weight")
            self._places: Array = file.get_tensor("embeddings.position_embeddings.weight")
            for layer in range(_LAYERS):
                for ours, theirs in _MATRICES.items():
                    name = f"layers.{layer}.{ours}"
                    up, down = (
                        weights.pop(f"{name}.{part}") * weights[f"{name}.{part}.step"]
                        for part in ("up", "down")
                    )
                    parts = [file.get_tensor(f"encoder.layer.{layer}.{each}.weight") for each in theirs]
                    # In column order, which is a tenth faster to multiply by.
                    weights[f"{name}.weight"] = np.asfortranarray(np.concatenate(parts) + up @ down)
        self._weights: dict[str, Array] = weights

    def read(self, message: str, task: str) -> tuple[Scores, list[tuple[slice, Scores]]]:
        """A score for each label, and what each sentence adds to it."""
        seen = excerpt(self._tokenizer, message, task)
        places = np.arange(len(seen.tokens))
        sides = self._weights["sides"][(places >= seen.start).astype(int)]
        with self._threads.limit(limits=1):
            x = self._norm("embedded", self._words[seen.tokens] + self._places[places] + sides)
            for layer in range(_LAYERS):
                x = self._layer(f"layers.{layer}", x)
            tokens = self._dense("head", x)
        tokens[: seen.start, -1] = -np.inf
        added = _softmax(tokens[:, -1])[:, None] * tokens[:, :-1]
        return _summed(added), [(span, _summed(added[among])) for span, among in seen.sentences]

    def _layer(self, name: str, x: Array) -> Array:
        heads = self._dense(f"{name}.attend", x).reshape(len(x), 3, _HEADS, -1).transpose(2, 1, 0, 3)
        # One head at a time stays in the processor's cache.
        seen = [_softmax((query * len(query.T) ** -0.5) @ key.T) @ value for query, key, value in heads]
        x = self._norm(f"{name}.mixed", x + self._dense(f"{name}.mix", np.hstack(seen)))
        wide = _gelu(self._dense(f"{name}.widen", x))
        return self._norm(f"{name}.narrowed", x + self._dense(f"{name}.narrow", wide))

    def _dense(self, name: str, x: Array) -> Array:
        result: Array = x @ self._weights[f"{name}.weight"].T
        result += self._weights[f"{name}.bias"]
        return result

    def _norm(self, name: str, x: Array) -> Array:
        x -= x.mean(-1, keepdims=True)
        x /= np.sqrt((x * x).mean(-1, keepdims=True) + 1e-12)
        return x * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


@cache
def load_encoder(folder: Path, adapter: Path) -> Encoder:
    return Encoder(folder, adapter)


def _summed(rows: Array) -> dict[Outcome, float]:
    return dict(zip(LABELS, map(float, rows.sum(0)), strict=True))


def _softmax(x: Array) -> Array:
    """In place."""
    x -= x.max(-1, keepdims=True)
    # The floor keeps out denormal numbers, on which some processors are very slow.
    np.exp(np.maximum(x, -40, out=x), out=x)
    x /= x.sum(-1, keepdims=True)
    return x


def _gelu(x: Array) -> Array:
    """In place, a few rows at a time, and by its usual approximation: numpy has no error function."""
    for start in range(0, len(x), _ROWS):
        rows = x[start : start + _ROWS]
        rows *= 0.5 + 0.5 * np.tanh(rows * (0.7978846 + 0.0356774 * rows * rows))
    return x
