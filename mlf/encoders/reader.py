"""Running a module that no longer learns."""

from hashlib import blake2b

import numpy as np
import torch

from mlf.core.arrays import Floats
from mlf.core.named_inputs import Tokenized
from mlf.encoders.devices import within_memory
from mlf.encoders.tagging import Tagging

REMEMBERED = 2**23  # numbers in the outputs that a reader keeps


class Reader:
    """Reads a text that it has lately seen only once."""

    def __init__(self, module: Tagging) -> None:
        self.module = module
        self.seen: dict[bytes, Floats] = {}
        for layer in module.body.modules():  # or autocast would convert them for every batch
            if module.is_bfloat16 and isinstance(layer, torch.nn.Linear):
                with within_memory():
                    layer.bfloat16()

    def __call__(self, texts: Tokenized, n_jobs: int, desc: str) -> Floats:
        seen, width = self.seen, self.module.n_outputs
        keys = [blake2b(text.tobytes(), digest_size=16).digest() for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in seen}
        seen.update(zip(new, self.module.read(list(new.values()), n_jobs, desc), strict=True))
        if len(seen) * max(width, 384) > REMEMBERED:
            self.seen = {}
        return np.array([seen[key] for key in keys], np.float32).reshape(len(keys), width)
