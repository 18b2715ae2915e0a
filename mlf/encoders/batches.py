"""Texts as windows of tokens that stay on the device, and the batches that are made of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from mlf.core.arrays import Ints, LabelSets
from mlf.core.named_inputs import Tokenized
from mlf.encoders.backbone import Backbone
from mlf.encoders.devices import tactics_of
from mlf.encoders.pretrained import n_positions
from mlf.system.parallel import thread_map

# From padded tokens, and the mask of those that are no padding, to a row for each window.
Forward = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


class Ragged:
    """Lists of whole numbers, end to end on a device. Their `lengths` stay in main memory."""

    def __init__(self, values: Ints, lengths: Ints, device: torch.device) -> None:
        self.lengths, self.device = lengths, device
        self._values = torch.tensor(np.r_[values, 0], dtype=torch.int32, device=device)
        self._lengths = torch.tensor(lengths, device=device)
        self._starts = self._lengths.cumsum(0) - self._lengths

    def padded(self, rows: Ints, width: int, fill: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Return some of the lists as a table, and the mask of what is no padding."""
        chosen = torch.tensor(rows).to(self.device, non_blocking=True)
        places = torch.arange(width, device=self.device)
        mask = places < self._lengths[chosen, None]
        values = self._values[(self._starts[chosen, None] + places) * mask]
        return values.long().masked_fill(~mask, fill), mask


class Marks:
    """A sparse table of rows by labels on a device."""

    def __init__(self, Y: LabelSets, device: torch.device) -> None:
        entries = Y.copy()
        entries.eliminate_zeros()
        self.labels = Ragged(entries.indices, np.diff(entries.indptr), device)
        self.n_labels = Y.shape[1]

    def __getitem__(self, rows: Ints) -> torch.Tensor:
        """Return some rows as zeros and ones."""
        labels, _ = self.labels.padded(rows, int(self.labels.lengths[rows].max()), self.n_labels)
        table = torch.zeros(len(rows), self.n_labels + 1, device=labels.device)
        return table.scatter_(1, labels, 1.0)[:, :-1]


class Selection(NamedTuple):
    """The `windows` of `n_texts` texts: each one's text among those, and its share of that text."""

    windows: Ints
    owners: torch.Tensor
    shares: torch.Tensor
    n_texts: int


class Windowed:
    """Texts as the windows that a network reads. `counts` are each text's, which stand in turn."""

    def __init__(self, texts: Tokenized, network: Backbone, device: torch.device) -> None:
        by_text = [network.windows(text) if network.windows else [text] for text in texts]
        windows = [window for own in by_text for window in own]
        self.counts = np.array([*map(len, by_text)])
        self.firsts = np.cumsum(self.counts) - self.counts
        self.lengths = np.array([*map(len, windows)])
        self.totals = np.add.reduceat(self.lengths, self.firsts)
        self.tokens = Ragged(np.concatenate(windows), self.lengths, device)
        self.size = network.windows.size if network.windows else n_positions(network.settings)
        self.padding = network.settings.get("pad_token_id") or 0
        self.device, self.tactics = device, tactics_of(device)
        self.widths = self.tactics.padded(self.lengths, self.size)

    def select(self, rows: Ints) -> Selection:
        counts = self.counts[rows]
        owners = np.repeat(np.arange(len(rows)), counts)
        shifts = self.firsts[rows] - (np.cumsum(counts) - counts)
        windows = np.arange(len(owners)) + shifts[owners]
        shares = (self.lengths[windows] / self.totals[rows][owners]).astype(np.float32)
        sent = (torch.tensor(each).to(self.device, non_blocking=True) for each in (owners, shares))
        return Selection(windows, next(sent), next(sent), len(rows))

    def read(self, forward: Forward, windows: Ints, n_jobs: int = 1) -> torch.Tensor:
        """Return the outputs without gradients, from batches of one width and so many tokens."""
        widths, batches = self.widths[windows], []
        for width in np.unique(widths):
            places = np.flatnonzero(widths == width)
            n_batches = -(-len(places) * width // self.tactics.read_tokens)
            batches += np.array_split(places, min(n_batches, len(places)))
        n_threads = n_jobs if self.tactics.has_threads else 1
        return self._run(torch.inference_mode()(forward), windows, batches, n_threads)

    def learn(self, forward: Forward, windows: Ints) -> torch.Tensor:
        """Return the outputs with gradients, from a batch of full windows and one of the others."""
        is_full = self.lengths[windows] == self.size
        batches = [np.flatnonzero(each) for each in (is_full, ~is_full) if each.any()]
        return self._run(forward, windows, batches, 1)

    def _run(
        self, forward: Forward, windows: Ints, batches: Sequence[Ints], n_threads: int
    ) -> torch.Tensor:
        def run(places: Ints) -> torch.Tensor:
            own = windows[places]
            return forward(*self.tokens.padded(own, int(self.widths[own].max()), self.padding))

        outputs = torch.cat(thread_map(run, batches, n_threads))
        order = torch.tensor(np.argsort(np.concatenate(batches)))
        return outputs[order.to(self.device, non_blocking=True)]
