"""Train the small reader: a linear model, and a recurrent network."""

import base64
import gzip
import json
import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer, normalize
from sklearn.svm import LinearSVC
from torch import nn

from shepdog_sidecar.claim.clauses import ends, split_clauses
from shepdog_sidecar.claim.features import KINDS, clause_features, network_input
from shepdog_sidecar.claim.outcome import LABELS
from shepdog_sidecar.claim.task import read_task
from training.cases import Case

MIN_FEATURE_COUNT, MIN_WORD_COUNT = 5, 2
SVM_C, LINEAR_WEIGHT = 4.0, 6.5
WORD_SIZE, STATE_SIZE, BATCH = 48, 48, 64


@dataclass
class Example:
    features: set[str]
    tokens: list[tuple[str, int]]
    label: int


def describe(cases: list[Case]) -> list[Example]:
    examples = []
    for case in cases:
        task = read_task(case.task)
        if clauses := split_clauses(tokens := ends(case.text)):
            features = set().union(*clause_features(clauses, task))
            examples.append(Example(features, network_input(tokens, task), LABELS.index(case.label)))
    return examples


def fit_linear(examples: list[Example]) -> dict:
    """One SVM for each label, on features scaled by how well each tells that label from the rest."""
    counts = Counter(name for each in examples for name in each.features)
    common = {name for name, count in counts.items() if count >= MIN_FEATURE_COUNT}
    binarizer = MultiLabelBinarizer(sparse_output=True)
    present = binarizer.fit_transform([each.features & common for each in examples])
    scaled, columns, bias = normalize(present), [], []
    for label in range(len(LABELS)):
        chosen = np.array([each.label == label for each in examples])
        inside, outside = (1 + np.asarray(present[rows].sum(0))[0] for rows in (chosen, ~chosen))
        telling = 0.15 + 0.85 * abs(np.log(inside / inside.sum() / (outside / outside.sum())))
        svm = LinearSVC(C=SVM_C, random_state=0).fit(scaled @ sparse.diags(telling), chosen)
        columns.append(LINEAR_WEIGHT * telling * svm.coef_[0])
        bias.append(round(LINEAR_WEIGHT * svm.intercept_[0], 2))
    rows = np.stack(columns, 1).round(1).tolist()
    return {"features": dict(zip(binarizer.classes_, rows, strict=True)), "bias": bias}


class Network(nn.Module):
    def __init__(self, examples: list[Example]) -> None:
        super().__init__()
        counts = Counter(word for each in examples for word, _ in each.tokens)
        self.known = sorted(word for word, count in counts.items() if count >= MIN_WORD_COUNT)
        # Word 0 is any unknown word, and its vector stays zero.
        self.words = nn.Embedding(len(self.known) + 1, WORD_SIZE, 0)
        self.kinds = nn.Embedding(KINDS, WORD_SIZE)
        self.words.weight.data *= 0.1
        self.kinds.weight.data *= 0.1
        self.gru = nn.GRU(WORD_SIZE, STATE_SIZE, bidirectional=True, batch_first=True)
        self.output = nn.Linear(2 * STATE_SIZE, len(LABELS))
        self.dropout = nn.Dropout(0.4)

    def forward(self, batch: list[torch.Tensor]) -> torch.Tensor:
        words, kinds = nn.utils.rnn.pad_sequence(batch, True).unbind(2)
        # Hiding some words teaches it to read past those that it does not know.
        vectors = self.dropout(self.words(words * (torch.rand(words.shape) > 0.12)) + self.kinds(kinds))
        packed = nn.utils.rnn.pack_padded_sequence(vectors, [*map(len, batch)], True, False)
        states, _ = nn.utils.rnn.pad_packed_sequence(self.gru(packed)[0], True, -1.0)
        return self.output(self.dropout(states.amax(1)))


def fit(network: Network, examples: list[Example], epochs: int, rate: float) -> None:
    numbers = {word: number for number, word in enumerate(network.known, 1)}
    data = [
        (torch.tensor([(numbers.get(word, 0), kind) for word, kind in each.tokens]), each.label)
        for each in examples
    ]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    starts = range(0, len(data), BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, epochs * len(starts))
    for _ in range(epochs):
        # A batch of like lengths wastes less on padding.
        data.sort(key=lambda each: len(each[0]) * random.uniform(0.7, 1.3))
        for start in random.sample(starts, len(starts)):
            batch, labels = zip(*data[start : start + BATCH], strict=True)
            optimiser.zero_grad()
            nn.functional.cross_entropy(
                network([*batch]), torch.tensor(labels), label_smoothing=0.02
            ).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
            schedule.step()


def export(linear: dict, network: Network, path: Path) -> None:
    trained = {name: value.double().numpy() for name, value in network.state_dict().items()}

    def matrix(name: str) -> list:
        return np.c_[trained[name.format("weight")], trained[name.format("bias")]].round(3).tolist()

    step = abs(trained["words.weight"]).max() / 63
    vectors = (trained["words.weight"][1:] / step).round().astype("int8")
    recurrent = {
        "words": {
            word: base64.b64encode(row).decode() for word, row in zip(network.known, vectors, strict=True)
        },
        "step": step,
        "kinds": trained["kinds.weight"].round(3).tolist(),
        "forward": [matrix("gru.{}_ih_l0"), matrix("gru.{}_hh_l0")],
        "backward": [matrix("gru.{}_ih_l0_reverse"), matrix("gru.{}_hh_l0_reverse")],
        "output": matrix("output.{}"),
    }
    weights = json.dumps({**linear, "network": recurrent}, separators=(",", ":"))
    path.write_bytes(gzip.compress(weights.encode(), mtime=0))
