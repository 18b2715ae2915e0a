"""The gradient of one step of fine-tuning, in memory that no text's length can raise."""

import logging

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from mlf.core.arrays import Floats, Ints
from mlf.core.named_inputs import Tokenized
from mlf.encoders.batches import Forward, Marks, Selection, Windowed
from mlf.encoders.hub import first_line
from mlf.encoders.network import BEST_SHARE, blended
from mlf.encoders.tagging import Tagging
from mlf.splits.split import Split

N_LEARNED = 3  # windows of a text that get gradients: its most telling ones, and one at random
READING = 1 / 3  # what a token costs without gradients, beside one with them

log = logging.getLogger("mlf")


class Steps:
    """The training rows' tokens and labels, which stay on the module's device.

    An unknown label of the `split` counts as a false one, by its weight in `unknown_weights`.
    """

    def __init__(
        self, module: Tagging, texts: Tokenized, split: Split, unknown_weights: Floats | None
    ) -> None:
        self.module, device = module, module.device
        self.compiled: Forward | None = None
        self.windowed = Windowed(texts, module.network, device)
        self.truth = Marks(split.Y, device)
        self.row_weights = torch.tensor(split.row_weights, dtype=torch.float32, device=device)
        self.unknown = None
        if split.unknown is not None and unknown_weights is not None:
            self.unknown = Marks(split.unknown, device)
            self.unknown_weights = torch.tensor(unknown_weights, dtype=torch.float32, device=device)
        self.n_learned = np.minimum(self.windowed.totals, N_LEARNED * self.windowed.size)

    def cost(self, rows: Ints) -> float:
        """Return the work of learning these rows once, in tokens."""
        is_long = self.windowed.counts[rows] > N_LEARNED
        return self.n_learned[rows].sum() + READING * self.windowed.totals[rows][is_long].sum()

    def compile(self) -> None:
        """Compile the module. Texts of one window have few shapes, so CUDA graphs replay them."""
        has_few_shapes = self.windowed.counts.max() == 1
        mode = "reduce-overhead" if has_few_shapes else "default"
        self.compiled = torch.compile(self.module, mode=mode)

    def backward(self, rows: Ints, rng: np.random.Generator) -> None:
        """Find the gradient of the rows' mean loss."""
        if self.compiled is not None:
            try:
                torch.compiler.cudagraph_mark_step_begin()
                return self._backward(self.compiled, rows, rng)
            except Exception as error:  # of the compilers that torch calls, or of their absence
                log.warning("fine-tuning goes on without compiling (%s)", first_line(error))
                self.compiled = None
                self.module.zero_grad()
        return self._backward(self.module, rows, rng)

    def _backward(self, forward: Forward, rows: Ints, rng: np.random.Generator) -> None:
        n_parts = -(-self.n_learned[rows].sum() // self.windowed.tactics.learned_tokens)
        for part in np.array_split(rows, min(n_parts, len(rows))):
            selection = self.windowed.select(part)
            if self.windowed.counts[part].max() <= N_LEARNED:
                outputs = self.windowed.learn(forward, selection.windows)
            else:  # all windows give the logits, and some of them the gradient
                outputs = self.windowed.read(self.module, selection.windows)
                places = self._telling(outputs, selection, part, rng)
                learned = self.windowed.learn(forward, selection.windows[places])
                outputs = outputs.index_copy(0, torch.tensor(places).to(learned.device), learned)
            logits = blended(self.module.join(outputs, selection), BEST_SHARE)
            loss = binary_cross_entropy_with_logits(logits, *self.targets(part), reduction="sum")
            (loss / len(rows)).backward()

    def targets(self, rows: Ints) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the rows' labels, and how much each of them counts."""
        chosen = torch.tensor(rows).to(self.module.device, non_blocking=True)
        weights = self.row_weights[chosen, None]
        if self.unknown:
            weights = weights * torch.where(self.unknown[rows] > 0, self.unknown_weights, 1)
        return self.truth[rows], weights

    def _telling(
        self, outputs: torch.Tensor, selection: Selection, rows: Ints, rng: np.random.Generator
    ) -> Ints:
        """Return the places of the windows to learn from: the best ones of the worst labels."""
        truth, weights = self.targets(rows)
        logits = blended(self.module.join(outputs, selection), BEST_SHARE)
        errors = (weights * (logits.sigmoid() - truth).abs()).cpu().numpy()
        by_window = torch.add(*outputs.chunk(2, dim=1)).cpu().numpy()
        places: list[int] = []
        first = 0
        for error, count in zip(errors, self.windowed.counts[rows], strict=True):
            best = by_window[first : first + count].argmax(axis=0)
            order = first + np.argsort(-np.bincount(best, error, count), kind="stable")
            places += [*order[: N_LEARNED - 1], *rng.permutation(order[N_LEARNED - 1 :])[:1]]
            first += count
        return np.array(places)
