"""Training an encoder's own weights under a multi-label head. See docs/methods-encoders.md."""

import math
import time
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from scipy.special import logit
from torch.nn.utils.parametrize import register_parametrization

from mlf.core.arrays import Floats, Ints, Labels, LabelSets
from mlf.core.named_inputs import Tokenized
from mlf.encoders.devices import can_compile, torch_threads, within_memory
from mlf.encoders.modules import halved
from mlf.encoders.network import BEST_SHARE, Network, Tuned, blended
from mlf.encoders.steps import Steps
from mlf.encoders.tied import FEW_ROWS, OF_MEAN, OF_TOKEN, Tie
from mlf.splits.examples import appended
from mlf.splits.split import Role, Split
from mlf.system.progress import progress

RATE, HEAD_RATE, WARM_UP = 1.2e-4, 2e-3, 0.1  # `RATE` suits 6 layers of 384 dimensions
TIED_EPOCHS, BIAS_RATE = 12, 1e-2  # a tied head's most epochs, and the rate of its biases
SHARED_RATE = 0.1  # the most, of the vector that a tied head's labels share in long texts
FEW_ROWS_RATE = 1.5  # times `RATE`, under a tied head
MANY_ROWS, SHORT = 10_000, 64  # so many texts of so few tokens come in batches of 32, not 16
MOST_TOKENS = 6e6  # in all epochs, unless that leaves fewer than 2
N_CHECKS, PATIENCE, MOST_TO_STOP = 6, 2, 1000  # the last is the rows that one check reads
CATCH_UP, CATCH_UP_RATE = 0.4, 0.5  # as shares of the first training's epochs and rate
SHARES = 0.0, 0.25, 0.5, 0.75, 1.0  # of a text's best window, for held-out rows to choose from
N_TIMED = 4  # steps
LEAST_COMPILED = 3000  # fewer steps would not win back the time that compiling takes


def default_epochs(texts: Tokenized, Y: LabelSets, is_tied: bool) -> float:
    """The fewer rows a label has, the more often they must be seen."""
    epochs = np.clip(120 / math.sqrt(max(Y.nnz, 1) / Y.shape[1]), 3, TIED_EPOCHS if is_tied else 25)
    return round(float(min(epochs, max(2, MOST_TOKENS / sum(map(len, texts))))), 1)


class Tying(torch.nn.Module):
    """Makes a head of one vector and one bias for each label.

    The `shared` vector tells, from the errors of all labels, which tokens matter to any of them.
    """

    def forward(
        self, vectors: torch.Tensor, biases: torch.Tensor, shared: torch.Tensor
    ) -> torch.Tensor:
        vectors = torch.nn.functional.normalize(vectors)
        of_mean = torch.hstack([OF_MEAN * vectors, biases])
        of_token = torch.hstack([OF_TOKEN * vectors + shared, torch.zeros_like(biases)])
        return torch.vstack([of_mean, of_token])

    def right_inverse(self, head: torch.Tensor) -> tuple[torch.Tensor, ...]:
        of_mean = head.chunk(2)[0]
        vectors = of_mean[:, :-1] / OF_MEAN
        return vectors, of_mean[:, -1:].clone(), torch.zeros_like(vectors[0])


class FineTuning:
    """One network in training: first without the rows marked `is_held`, and then with them.

    `texts` are those of the `split`. The table of token vectors stays as it is. Label text is
    trained on only under a `tie`, whose names are added to the split.

    Attributes
    ----------
    epochs
        The passes over the training rows that the present weights have had.
    stopped_early, cut_short
        Whether the held-out rows, or the clock, ended the training.
    best_share
        How much a text's best window counts.
    """

    def __init__(
        self,
        network: Network,
        texts: Tokenized,
        split: Split,
        is_held: Labels,
        seed: int,
        n_jobs: int,
        tie: Tie | None = None,
    ) -> None:
        self.is_tied = bool(tie)
        rows, unknown_weights = split.having(Role.EITHER), None
        rows, self.held = rows[~is_held[rows]], rows[is_held[rows]]
        self.rate = RATE * (FEW_ROWS_RATE if tie and len(rows) < FEW_ROWS else 1)
        if split.unknown is not None:  # label text would pass for known negatives
            real = split.take(split.having(Role.EITHER, Role.VALIDATION))
            unknown_weights = real.unknown_weights
        if tie:
            rows = np.r_[rows, len(split) + np.arange(len(tie.names))]
            texts, split = [*texts, *tie.names], appended(split, Split(tie.Y), Role.TRAINING)
        self.tie = tie
        self.network, self.texts, self.split, self.n_jobs = network, texts, split, n_jobs
        self.rng, self.lengths = np.random.default_rng(seed), np.array([*map(len, texts)])
        self.rows, own = rows, split.take(rows)
        self.prior = logit((own.row_weights @ own.Y + 0.5) / (own.n_judged + 1))
        self.module = (tie.start if tie else self._untied()).module()
        self.module.body.get_input_embeddings().requires_grad_(False)
        if tie:
            register_parametrization(self.module, "head", Tying())
        self.learned = [each for each in self.module.parameters() if each.requires_grad]
        with within_memory():
            self.steps = Steps(self.module, texts, split, unknown_weights)
        self.best_share = BEST_SHARE
        is_many = len(rows) > MANY_ROWS and self.lengths.mean() < SHORT
        self.batch_size = 32 if is_many else 16
        self.epochs, self.stopped_early, self.cut_short = 0.0, False, False

    def train(self, epochs: float | None, stop: Ints, seconds: float = math.inf) -> Ints:
        """Train until the rows `stop` fare clearly worse, and go back to before they did.

        Return those of them that were read for that.
        """
        own = [self.texts[row] for row in self.rows]
        epochs = epochs or default_epochs(own, self.split.Y[self.rows], self.is_tied)
        stop = stop[self.split.take(stop).order()[:MOST_TO_STOP]]
        n_checks = int(np.clip(epochs, 1, N_CHECKS)) if len(stop) > 1 else 1
        best, kept = None, None
        worse, checked = 0, 1
        for share, batch in self._steps(lambda: self.rows, epochs, 1.0, seconds, "fine-tuning"):
            self.epochs += len(batch) / len(self.rows)
            if n_checks == 1 or share < checked / n_checks:
                continue
            checked = math.floor(share * n_checks) + 1
            losses = self._losses(blended(self._read(stop), BEST_SHARE), stop)
            worse = worse + 1 if best is not None and _is_worse(losses, best) else 0
            if not worse:
                kept = self._checkpoint(), self.epochs
                best = losses if best is None or losses.mean() < best.mean() else best
            if worse == PATIENCE:
                break
        if worse and kept:
            self._move_toward(kept[0], 1.0)
            self.epochs, self.stopped_early = kept[1], True
        if len(stop) > 1 and self.steps.windowed.counts[stop].max() > 1:
            self._choose_share(stop)
        return stop

    def time_epoch(self, most_seconds: float) -> float:
        """Return the seconds that an epoch would take, by the fastest of a few real steps."""
        paces = []
        started = before = time.monotonic()
        for _, batch in islice(self._steps(lambda: self.rows, N_TIMED, 1.0, math.inf, ""), N_TIMED):
            self.learned[0].sum().item()  # which waits for the device
            now = time.monotonic()
            paces.append((now - before) / self.steps.cost(batch))
            before = now
            if now - started > most_seconds:
                break
        return min(paces) * self.steps.cost(self.rows)

    def calibrated(self) -> Tuned:
        """Return the present weights of a tied network, for use without held-out rows."""
        assert self.tie
        return self.tie.calibrated(self.tuned(), len(self.rows) - len(self.tie.names))

    def catch_up(self, seconds: float = math.inf) -> None:
        """Go on with the rows that were held out, each beside one that was not.

        The weights end halfway to where that leads: alone, it leans too far toward the new rows.
        """

        def mixed() -> Ints:
            return np.r_[self.held, self.rng.permutation(self.rows)[: len(self.held)]]

        if not len(self.held):
            return
        passes = max(1.0, CATCH_UP * self.epochs)
        before = self._checkpoint()
        for _ in self._steps(mixed, passes, CATCH_UP_RATE, seconds, "adding held-out rows"):
            pass
        self._move_toward(before, 0.5)

    def tuned(self) -> Tuned:
        """Return a copy of the present weights."""
        learned = {n: each for n, each in self.module.body.named_parameters() if each.requires_grad}
        assert self.module.head is not None
        head = self.module.head.detach().cpu().numpy().copy()
        return Tuned(self.network, halved(learned), head, self.is_tied, self.best_share)

    def record(self) -> dict[str, float | bool]:
        record = {"epochs": round(self.epochs, 1), "stopped_early": self.stopped_early}
        if self.steps.windowed.counts.max() > 1:
            record["best_window_share"] = self.best_share
        return record | ({"tied": True} if self.is_tied else {})

    def _untied(self) -> Tuned:
        head = np.zeros((2, len(self.prior), self.network.n_hidden + 1), np.float32)
        head[0, :, -1], head[1] = self.prior, self.rng.normal(0, 0.01, head[1].shape)
        return Tuned(self.network, {}, head.reshape(2 * len(self.prior), -1))

    def _checkpoint(self) -> list[torch.Tensor]:
        with within_memory():
            return [each.detach().clone() for each in self.learned]

    def _move_toward(self, checkpoint: list[torch.Tensor], share: float) -> None:
        for weight, old in zip(self.learned, checkpoint, strict=True):
            weight.detach().lerp_(old, share)

    def _choose_share(self, rows: Ints) -> None:
        """Leave the share of training only if held-out `rows` fare clearly worse with it."""
        joined = self._read(rows)
        losses = {share: self._losses(blended(joined, share), rows) for share in SHARES}
        best = min(SHARES, key=lambda share: losses[share].mean())
        if _is_worse(losses[BEST_SHARE], losses[best]):
            self.best_share = best

    def _steps(
        self, rows: Callable[[], Ints], passes: float, rate: float, seconds: float, desc: str
    ) -> Iterator[tuple[float, Ints]]:
        """Yield after each step the share that is done, and the step's rows.

        Where the clock runs ahead of the steps, the learning rate follows the clock.
        """
        module, config = self.module, self.module.body.config
        own = self.rate * (6 * 384 / (config.num_hidden_layers * config.hidden_size)) ** 0.75
        head = module.parametrizations.head.parameters() if self.is_tied else [module.head]
        groups = [[each for each in module.body.parameters() if each.requires_grad]]
        groups += [[each] for each in head]
        optimiser = torch.optim.Adam([{"params": each} for each in groups], fused=True)
        batches = self._batches(rows())
        n_steps, started, share = math.ceil(passes * len(batches)), time.monotonic(), 0.0
        shared_rate = min(SHARED_RATE, n_steps**-0.5) if self.tie and self.tie.is_long else 0.0
        peaks = (own, HEAD_RATE, BIAS_RATE, shared_rate)[: len(groups)]
        if n_steps >= LEAST_COMPILED and math.isinf(seconds) and can_compile(module.device):
            self.steps.compile()
        with progress(total=n_steps, desc=desc) as bar:
            for step in range(1, n_steps + 1):
                batches = batches or self._batches(rows())
                batch, middle = batches.pop(), min(share + 0.5 / n_steps, 1)
                factor = rate * min(middle / WARM_UP, (1 - middle) / (1 - WARM_UP))
                for group, peak in zip(optimiser.param_groups, peaks, strict=True):
                    group["lr"] = factor * peak
                with torch_threads(self.n_jobs), within_memory():
                    self.steps.backward(batch, self.rng)
                    optimiser.step()
                    optimiser.zero_grad()
                share = max(step / n_steps, (time.monotonic() - started) / max(seconds, 1e-9))
                bar.update(min(n_steps, round(share * n_steps)) - bar.n)
                self.cut_short |= share >= 1 and step < n_steps
                yield share, batch
                if share >= 1:
                    return

    def _batches(self, rows: Ints) -> list[Ints]:
        """Return batches of like length, in a random order."""
        blurred = self.lengths[rows] * self.rng.uniform(1, 1.1, len(rows))
        batches = np.array_split(rows[np.argsort(blurred)], -(-len(rows) // self.batch_size))
        return [batches[at] for at in self.rng.permutation(len(batches))]

    def _read(self, rows: Ints) -> Floats:
        return self.module.read([self.texts[row] for row in rows], self.n_jobs)

    def _losses(self, logits: Floats, rows: Ints) -> Floats:
        """Return each row's log-loss at the best temperature: calibration mends overconfidence."""
        truth, weights = (each.cpu().numpy() for each in self.steps.targets(rows))
        tempered = (slope * logits + shift for slope, shift in self._temperatures())
        losses = (weights * np.logaddexp(0, np.where(truth, -each, each)) for each in tempered)
        return min((each.sum(axis=1) for each in losses), key=np.mean)

    def _temperatures(self) -> Iterator[tuple[float, Floats]]:
        for slope in np.geomspace(0.3, 1.5, 10):
            yield from ((slope, share * (1 - slope) * self.prior) for share in (0, 1))


def _is_worse(losses: Floats, best: Floats) -> bool:
    """By more than the standard error of the difference."""
    return bool((losses - best).mean() > (losses - best).std() / math.sqrt(len(best)))
