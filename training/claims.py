"""Train both claim readers, or measure them on sources of real messages that they never saw.

    pip install scikit-learn torch
    python -m training.claims REAL_FOLDER [--leave-out] [--work FOLDER]

The first two stages learn from invented messages alone, so every last stage can start from them. Train again
after any change to how a message is split or excerpted.
"""

import argparse
import copy
import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from shepdog_sidecar.claim import base
from shepdog_sidecar.claim.readers import ADAPTER, SMALL_WEIGHTS, WEIGHTS
from training import cases, encoder, small
from training.cases import Case
from training.plain import plain_cases
from training.vary import joined, varied

# Few invented messages are as long as real ones, so those of more characters than this are seen again.
LONG = 200
# The encoder's chance for the right label, under which a real message is seen twice, and once. Of the rest,
# a share is seen.
MISREAD, SURE, SAMPLED = 0.3, 0.85, 0.15


@dataclass
class Source:
    """One collection of real messages, as each reader learns it."""

    lessons: list[Case]
    examples: list[small.Example]


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the claim readers.")
    parser.add_argument("real", type=Path, help="the folder with real.jsonl and unlabelled.jsonl")
    parser.add_argument("--invented", type=Path, default=Path(__file__).with_name("messages"))
    parser.add_argument("--reports", type=Path, default=Path(__file__).with_name("reports"))
    parser.add_argument("--work", type=Path, default=Path("build/claims"), help="keeps the early stages")
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="gets the weights")
    parser.add_argument(
        "--leave-out",
        nargs="*",
        metavar="SOURCE",
        help="train without each source (or A+B) in turn, into WORK/SOURCE, for benchmarks/claims.py --folds",
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    options.work.mkdir(parents=True, exist_ok=True)

    seed()
    invented = cases.invented(options.invented)
    invented += [Case(**each) for each in plain_cases({case.task for case in invented}, 60)]
    trainer = Trainer(invented, cases.invented(options.reports), options.work)
    sources = trainer.prepare(cases.labelled(options.real) + cases.labelled_here(options.real))
    if options.leave_out is None:
        trainer.finish([*sources.values()], options.out)
        return
    for fold in options.leave_out or sources:
        print(f"without {fold}", flush=True)
        first, *others = left_out = fold.split("+")
        trainer.finish([each for name, each in sources.items() if name not in left_out], options.work / first)
        for name in others:
            shutil.copytree(options.work / first, options.work / name, dirs_exist_ok=True)


class Trainer:
    def __init__(self, invented: list[Case], reports: list[Case], work: Path) -> None:
        """The first two stages: short invented messages, and then long ones."""
        self.invented, self.reports = invented, reports
        long = [case for case in invented if len(case.text) > LONG]
        seed()
        self.encoder = encoder.Encoder(base.obtain("encoder", print))
        lessons = [varied(case, 0.05) for case in invented * 2]
        kept(self.encoder, work / "first-encoder.pt", lambda: encoder.fit(self.encoder, lessons, 1.2e-3))
        seed()
        self.examples = small.describe([varied(case, 0.03) for case in invented])
        self.network = small.Network(self.examples)
        kept(
            self.network, work / "first-network.pt", lambda: small.fit(self.network, self.examples, 14, 0.012)
        )
        seed()
        lessons = [varied(case) for case in reports * 3 + long + joined(invented, 700)]
        lessons += self._revision(2500)
        kept(self.encoder, work / "second-encoder.pt", lambda: encoder.fit(self.encoder, lessons, 8e-4))
        seed()
        self.long_examples = small.describe([varied(case) for case in reports + long])

    def prepare(self, real: list[Case]) -> dict[str, Source]:
        """What each source has to teach. The encoder has seen none of them, so none bears on another."""
        seed()
        sources = {name: Source([], []) for name in sorted({case.source for case in real})}
        for case, chance in zip(real, encoder.chances(self.encoder, real), strict=True):
            # Most real messages are already read right, and would cost time to teach nothing.
            times = 2 if chance < MISREAD else chance < SURE or random.random() < SAMPLED
            sources[case.source].lessons.extend(varied(case) for _ in range(times))
            sources[case.source].examples.extend(small.describe([varied(case)]))
        return sources

    def finish(self, sources: list[Source], out: Path) -> None:
        """The last stage: real messages, among enough invented ones that those are not forgotten."""
        out.mkdir(parents=True, exist_ok=True)
        seed()
        lessons = [case for source in sources for case in source.lessons]
        lessons += [varied(case) for case in random.sample(self.reports, 200)] + self._revision(500)
        start = copy.deepcopy(self.encoder.state_dict())
        encoder.fit(self.encoder, lessons, 3e-4, encoder.BATCH_TOKENS * 3 // 4)
        encoder.export(self.encoder, out / ADAPTER)
        self.encoder.load_state_dict(start)

        examples = self.long_examples + [each for source in sources for each in source.examples]
        network = copy.deepcopy(self.network)
        small.fit(network, examples + random.sample(self.examples, len(self.examples) // 3), 1, 0.004)
        small.export(small.fit_linear(self.examples + examples), network, out / SMALL_WEIGHTS)

    def _revision(self, count: int) -> list[Case]:
        return [varied(case, 0.05) for case in random.sample(self.invented, count)]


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
