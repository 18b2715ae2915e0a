"""The module that gives each window its outputs, and joins those of a text."""

import numpy as np
import torch
from torch.nn.functional import normalize

from mlf.core.arrays import Floats, Ints
from mlf.core.named_inputs import Tokenized
from mlf.encoders.backbone import Backbone
from mlf.encoders.batches import Selection, Windowed
from mlf.encoders.devices import device_of, has_bfloat16, tactics_of, torch_threads, within_memory
from mlf.encoders.modules import body_of
from mlf.errors import InputError
from mlf.system.progress import progress

MOST_HELD = 2**24  # numbers in the outputs of windows that wait to be joined
MOST_SENT = 2**24  # tokens on the device at once


class Tagging(torch.nn.Module):
    """A network under a `head` or, without one, under the modes of its own pooling.

    The head is linear, with its biases in the last column, and gives each token two numbers for
    each label. A logit is the mean of the first over the text, plus the highest of the second.
    If it `is_tied`, it is given each token's vector, and a window's mean, at length 1.
    """

    def __init__(
        self, network: Backbone, head: Floats | None = None, is_tied: bool = False
    ) -> None:
        super().__init__()
        try:
            self.device = device_of(network.device)
        except InputError:  # the model was trained on another machine
            self.device = device_of(None)
        self.network, self.is_tied = network, is_tied
        self.is_bfloat16 = has_bfloat16(self.device)
        self.body = body_of(network.settings, network.weights, tactics_of(self.device).attention)
        self.head = None if head is None else torch.nn.Parameter(torch.tensor(head).float())
        self.n_outputs = (
            network.n_hidden * len(network.pooling.modes) if head is None else len(head)
        )
        with within_memory():
            self.to(self.device).eval()

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Return each window's two terms of the logits, or its pooled modes, side by side."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.is_bfloat16):
            vectors = self.body(tokens, attention_mask=mask.long()).last_hidden_state
        vectors, mask = vectors.float(), mask[..., None]
        if self.head is None:
            pooling, places = self.network.pooling, mask.cumsum(dim=1)
            mask = mask & (places > (places[:, -1:] - 1).clamp(max=pooling.n_skipped))
            return torch.hstack([_pooled(mode, vectors, mask) for mode in pooling.modes])
        mean = _pooled("mean", vectors, mask)
        if self.is_tied:
            mean, vectors = normalize(mean, dim=-1), normalize(vectors, dim=-1)
        of_mean, of_tokens = self.head.chunk(2)
        highest = _pooled("max", vectors @ of_tokens[:, :-1].T, mask) + of_tokens[:, -1]
        return torch.hstack([mean @ of_mean[:, :-1].T + of_mean[:, -1], highest])

    def join(self, outputs: torch.Tensor, selection: Selection) -> torch.Tensor:
        """Return each text's mean modes; or its logits, and its best windows' less those."""
        if self.head is None:
            return _mean(outputs, selection)
        of_mean, of_token = outputs.chunk(2, dim=1)
        whole = _mean(of_mean, selection) + _highest(of_token, selection)
        return torch.hstack([whole, _highest(of_mean + of_token, selection) - whole])

    def read(self, texts: Tokenized, n_jobs: int, desc: str = "") -> Floats:
        """Return what `join` does. Each batch has one thread to itself."""
        out = np.empty((len(texts), self.n_outputs), np.float32)
        lengths = np.array([*map(len, texts)], int)
        windows = self.network.windows
        n_windows = 1 + lengths // windows.size if windows else np.ones_like(lengths)
        loads = n_windows * self.n_outputs / MOST_HELD + lengths / MOST_SENT
        parts = np.cumsum(loads).astype(int)
        with torch_threads(1), within_memory(), progress(total=lengths.sum(), desc=desc) as bar:
            bar.disable |= not desc

            def forward(tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
                bar.update(min(tokens.numel(), bar.total - bar.n))
                return self(tokens, mask)

            for part in np.unique(parts):
                rows: Ints = np.flatnonzero(parts == part)
                windowed = Windowed([texts[row] for row in rows], self.network, self.device)
                selection = windowed.select(np.arange(len(rows)))
                outputs = windowed.read(forward, selection.windows, n_jobs)
                out[rows] = self.join(outputs, selection).cpu().numpy()
        return np.nan_to_num(out, copy=False).clip(-1e4, 1e4)


def _pooled(mode: str, vectors: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """`vectors` are windows by tokens by dimensions, and the `mask` marks the tokens that count."""
    if mode == "max":
        return vectors.masked_fill(~mask, -torch.inf).amax(dim=1)
    if mode in ("cls", "lasttoken"):
        ranks = mask.cumsum(dim=1)
        mask = mask & (ranks == (1 if mode == "cls" else ranks[:, -1:]))
    weights = mask.float()
    if mode == "weightedmean":
        weights = weights * torch.ones_like(weights).cumsum(dim=1)
    total = weights.sum(dim=1)
    return (vectors * weights).sum(dim=1) / (total.sqrt() if "sqrt" in mode else total)


def _mean(outputs: torch.Tensor, selection: Selection) -> torch.Tensor:
    sums = outputs.new_zeros(selection.n_texts, outputs.shape[1])
    return sums.index_add(0, selection.owners, outputs * selection.shares[:, None])


def _highest(outputs: torch.Tensor, selection: Selection) -> torch.Tensor:
    lowest = outputs.new_full((selection.n_texts, outputs.shape[1]), -torch.inf)
    return lowest.scatter_reduce(0, selection.owners[:, None].expand_as(outputs), outputs, "amax")
