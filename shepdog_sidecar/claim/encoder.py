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

_HEADS, _LAYERS = 12, 6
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
                    weights[f"{name}.weight"] = np.concatenate(parts) + up @ down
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
        query, key, value = (
            self._dense(f"{name}.attend", x).reshape(len(x), 3, _HEADS, -1).transpose(1, 2, 0, 3)
        )
        seen = _softmax((query * query.shape[-1] ** -0.5) @ key.swapaxes(1, 2)) @ value
        x = self._norm(f"{name}.mixed", x + self._dense(f"{name}.mix", seen.swapaxes(0, 1).reshape(x.shape)))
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
    # The floor keeps out denormal numbers, on which some processors are very slow.
    result: Array = np.exp(np.maximum(x - x.max(-1, keepdims=True), -40))
    result /= result.sum(-1, keepdims=True)
    return result


def _gelu(x: Array) -> Array:
    """By its usual approximation, since numpy has no error function."""
    result: Array = np.tanh(x * (0.7978846 + 0.0356774 * x * x))
    result += 1
    result *= 0.5 * x
    return result
