"""Train both claim readers, or measure them on sources of real messages that they never saw.

    pip install scikit-learn torch
    python -m training.claims REAL_FOLDER [--leave-out] [--work FOLDER]

The first stage learns from invented messages alone, so every second stage can start from it. Train again
after any change to how a message is split or excerpted.
"""

import argparse
import copy
import random
from collections.abc import Callable
from pathlib import Path

import torch

from shepdog_sidecar.claim import base
from shepdog_sidecar.claim.readers import ADAPTER, SMALL_WEIGHTS, WEIGHTS
from training import cases, encoder, small
from training.cases import Case
from training.plain import plain_cases
from training.vary import varied

# Few invented messages are as long as real ones, so one counts again for each of these that it passes.
LONG = (140, 200)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the claim readers.")
    parser.add_argument("real", type=Path, help="the folder with real.jsonl and unlabelled.jsonl")
    parser.add_argument("--invented", type=Path, default=Path(__file__).with_name("messages"))
    parser.add_argument("--work", type=Path, default=Path("build/claims"), help="keeps the first stage")
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="gets the weights")
    parser.add_argument(
        "--leave-out",
        nargs="*",
        metavar="SOURCE",
        help="train without each source in turn, into WORK/SOURCE, for benchmarks/claims.py --folds",
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    options.work.mkdir(parents=True, exist_ok=True)

    seed()
    invented = cases.invented(options.invented)
    invented += [Case(**each) for each in plain_cases({case.task for case in invented}, 60)]
    real = cases.labelled(options.real) * 2 + cases.labelled_here(options.real)
    trainer = Trainer(invented, options.work)
    if options.leave_out is None:
        trainer.finish(real, options.out)
        return
    for source in options.leave_out or sorted({case.source for case in real}):
        print(f"without {source}", flush=True)
        trainer.finish([case for case in real if case.source != source], options.work / source)


class Trainer:
    def __init__(self, invented: list[Case], work: Path) -> None:
        self.invented = invented
        self.long = [case for length in LONG for case in invented if len(case.text) > length]
        seed()
        self.encoder = encoder.Encoder(base.obtain("encoder", print))
        lessons = [varied(case, 0.05) for case in invented * 3 + self.long]
        kept(self.encoder, work / "first-encoder.pt", lambda: encoder.fit(self.encoder, lessons, 1.2e-3))
        seed()
        self.examples = small.describe([varied(case, 0.03) for case in invented])
        self.network = small.Network(self.examples)
        kept(
            self.network, work / "first-network.pt", lambda: small.fit(self.network, self.examples, 14, 0.012)
        )

    def finish(self, real: list[Case], out: Path) -> None:
        """The second stage: real messages, among enough invented ones that those are not forgotten."""
        out.mkdir(parents=True, exist_ok=True)
        seed()
        # Most real messages are plain claims, which soon teach nothing more.
        real = real + [case for case in real if case.label != "success"]
        lessons = [varied(case) for case in real + self.long]
        revision = [varied(case, 0.05) for case in random.sample(self.invented, len(self.invented) // 4)]

        start = copy.deepcopy(self.encoder.state_dict())
        encoder.fit(self.encoder, lessons + revision, 6e-4)
        encoder.export(self.encoder, out / ADAPTER)
        self.encoder.load_state_dict(start)

        examples, network = small.describe(lessons), copy.deepcopy(self.network)
        small.fit(network, examples + random.sample(self.examples, len(self.examples) // 2), 1, 0.004)
        small.export(small.fit_linear(self.examples + examples), network, out / SMALL_WEIGHTS)


def seed() -> None:
    random.seed(0)
    torch.manual_seed(0)


def kept(model: torch.nn.Module, path: Path, train: Callable[[], None]) -> None:
    if not path.exists():
        train()
        torch.save(model.state_dict(), path)
    model.load_state_dict(torch.load(path))


if __name__ == "__main__":
    main()
