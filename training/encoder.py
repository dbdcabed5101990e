"""Train the encoder's adapter: a low-rank change to each of the base's matrices, and a head."""

import random
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import nn
from torch.nn import functional as fn

from shepdog_sidecar.claim.excerpt import Excerpt, excerpt
from shepdog_sidecar.claim.outcome import LABELS
from training.cases import Case

WIDTH, HEADS, LAYERS, RANK = 384, 12, 6, 32
# A batch holds so many messages, or fewer if they are long.
BATCH, BATCH_TOKENS = 32, 2048
# Much faster where the processor has it, and the trained weights stay in float32.
FLOAT = torch.bfloat16 if torch.ops.mkldnn._is_mkldnn_bf16_supported() else torch.float32


class Dense(nn.Module):
    def __init__(self, base: dict, *names: str) -> None:
        super().__init__()
        self.frozen = torch.cat([base[f"{name}.weight"] for name in names]).to(FLOAT)
        self.bias = nn.Parameter(torch.cat([base[f"{name}.bias"] for name in names]))
        outputs, inputs = self.frozen.shape
        self.down = nn.Parameter(torch.randn(RANK, inputs) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, RANK))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        plain = fn.linear(x, self.frozen, self.bias.to(FLOAT))
        return plain.addmm_(fn.linear(x, self.down.to(FLOAT)), self.up.to(FLOAT).T)


class Norm(nn.Module):
    def __init__(self, base: dict, name: str) -> None:
        super().__init__()
        self.weight, self.bias = (nn.Parameter(base[f"{name}.{part}"].clone()) for part in ("weight", "bias"))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return fn.layer_norm(x, (WIDTH,), self.weight.to(FLOAT), self.bias.to(FLOAT), 1e-12)


class Layer(nn.Module):
    def __init__(self, base: dict, name: str) -> None:
        super().__init__()
        self.attend = Dense(base, *(f"{name}.attention.self.{part}" for part in ("query", "key", "value")))
        self.mix = Dense(base, f"{name}.attention.output.dense")
        self.mixed = Norm(base, f"{name}.attention.output.LayerNorm")
        self.widen = Dense(base, f"{name}.intermediate.dense")
        self.narrow = Dense(base, f"{name}.output.dense")
        self.narrowed = Norm(base, f"{name}.output.LayerNorm")

    def forward(self, x: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
        parts = self.attend(x).view(*present.shape, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        query, key, value = parts.contiguous()
        # Spelt out, since torch's fused attention trains seven times slower in bfloat16 on a processor.
        scores = (query * (WIDTH // HEADS) ** -0.5) @ key.mT + present.to(FLOAT).log()[:, None, None]
        seen = scores.softmax(-1) @ value
        x = self.mixed(x + self.mix(seen.transpose(1, 2).reshape(x.shape)))
        return self.narrowed(x + self.narrow(fn.gelu(self.widen(x))))


class Encoder(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        base = load_file(folder / "model.safetensors")
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self.words = base["embeddings.word_embeddings.weight"]
        self.places = base["embeddings.position_embeddings.weight"]
        self.sides = nn.Parameter(base["embeddings.token_type_embeddings.weight"].clone())
        self.embedded = Norm(base, "embeddings.LayerNorm")
        self.layers = nn.ModuleList(Layer(base, f"encoder.layer.{number}") for number in range(LAYERS))
        # For each token: a score for each label, and how much the token counts.
        self.head = nn.Linear(WIDTH, len(LABELS) + 1)

    def forward(self, batch: list[Excerpt]) -> torch.Tensor:
        tokens = nn.utils.rnn.pad_sequence([torch.tensor(each.tokens) for each in batch], True)
        # Each new shape costs a compiled kernel, so there are few.
        tokens = fn.pad(tokens, (0, -tokens.shape[1] % 4))
        places, present = torch.arange(tokens.shape[1]), tokens != 0
        said = places >= torch.tensor([each.start for each in batch])[:, None]
        x = self.words[tokens] + self.places[places] + fn.embedding(said.long(), self.sides)
        x = self.embedded(x.flatten(0, 1).to(FLOAT))
        for layer in self.layers:
            x = layer(x, present)
        scores = self.head(x.float()).view(*tokens.shape, -1)
        shares = scores[..., -1:].masked_fill(~(said & present)[..., None], -torch.inf).softmax(1)
        return (shares * scores[..., :-1]).sum(1)


@torch.no_grad()
def chances(encoder: Encoder, cases: list[Case]) -> list[float]:
    """How likely the encoder finds each case's label."""
    return [
        encoder([excerpt(encoder.tokenizer, each.text, each.task)])
        .softmax(1)[0, LABELS.index(each.label)]
        .item()
        for each in cases
    ]


def fit(encoder: Encoder, cases: list[Case], rate: float, batch_tokens: int = BATCH_TOKENS) -> None:
    """One pass over the cases."""
    examples = [(excerpt(encoder.tokenizer, each.text, each.task), each.label) for each in cases]
    batches = _batches(examples, batch_tokens)
    factors = [value for name, value in encoder.named_parameters() if name.endswith(("up", "down"))]
    others = [value for name, value in encoder.named_parameters() if not name.endswith(("up", "down"))]
    optimiser = torch.optim.AdamW(
        [{"params": factors, "weight_decay": 0.05}, {"params": others, "weight_decay": 0}], rate, fused=True
    )
    steps = len(batches)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda at: min(15 * (at + 1), steps - at) / steps)
    recent = 0.0
    for step, batch in enumerate(batches, 1):
        excerpts, labels = zip(*batch, strict=True)
        truth = torch.tensor([*map(LABELS.index, labels)])
        loss = fn.cross_entropy(encoder([*excerpts]), truth, label_smoothing=0.03)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(encoder.parameters(), 1)
        optimiser.step()
        schedule.step()
        recent += loss.item() / 50
        if step % 50 == 0:
            print(f"encoder: step {step} of {steps}, loss {recent:.3f}", flush=True)
            recent = 0.0


def _batches(examples: list[tuple[Excerpt, str]], tokens: int) -> list[list[tuple[Excerpt, str]]]:
    """A batch of like lengths wastes less on padding."""
    random.shuffle(examples)
    batches: list[list[tuple[Excerpt, str]]] = [[]]
    for example in sorted(examples, key=lambda each: (len(each[0].tokens) + 3) // 4):
        if len(batches[-1]) >= min(BATCH, tokens // len(example[0].tokens)):
            batches.append([])
        batches[-1].append(example)
    return random.sample(batches, len(batches))


def export(encoder: Encoder, path: Path) -> None:
    """The factors are stored as bytes, with a step for each row."""
    arrays = {}
    for name, parameter in encoder.state_dict().items():
        value = parameter.numpy()
        if name.endswith(("up", "down")):
            arrays[f"{name}.step"] = step = (abs(value).max(1, keepdims=True) / 127).astype(np.float16)
            value = (value / np.maximum(step, 1e-7)).round().clip(-127, 127).astype(np.int8)
        arrays[name] = value
    np.savez_compressed(path, **arrays)
