"""Rows a second in one epoch of fine-tuning: mlf, and transformers' Trainer.

    pip install accelerate    # which Trainer needs
    python scripts/bench_fine_tuning.py [--dataset NAME] [--rows N] [--jobs N] [--device NAME]

Both take 16 rows a step, in bfloat16 if the device has it. Trainer pads each batch to its longest
text. Neither clock counts loading, tokenizing or saving. The result is kept in
results/encoders/speed.json, and is not redone.
"""

import argparse
import tempfile
import time

import numpy as np
from bench_common import Kept

from mlf.data.load import load_data
from mlf.encoders.source import pretrained
from mlf.splits.split import Split


def rates(n_rows, train):
    started, started_cpu = time.monotonic(), time.process_time()
    train()
    return {
        "rows_a_second": n_rows / (time.monotonic() - started),
        "rows_a_cpu_second": n_rows / (time.process_time() - started_cpu),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--dataset", default="goemotions")
    parser.add_argument("--rows", type=int, default=800)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    given = parser.parse_args()
    encoder = given.encoder.rpartition("/")[2]
    key = f"{encoder}, {given.rows} rows of {given.dataset}, {given.device}, {given.jobs} thread(s)"
    print(Kept("encoders/speed").get(key, measured, given))


def measured(given):
    import torch
    import transformers

    from mlf.encoders.fine_tuning import FineTuning

    torch.set_num_threads(given.jobs)
    data = load_data(f"{given.dataset}:train").take(slice(given.rows))
    tokenizer = transformers.AutoTokenizer.from_pretrained(given.encoder)
    texts = tokenizer(list(data.texts), truncation=True, max_length=256)["input_ids"]

    network, own = pretrained(given.encoder).on(given.device), [*map(np.array, texts)]
    ours = FineTuning(network, own, Split(data.labels), np.zeros(len(data), bool), 0, given.jobs)
    ours.batch_size = 16

    def train():
        ours.train(1, np.arange(0))
        ours.module.head.sum().item()  # which waits for the device

    found = {"mlf": rates(len(data), train)}

    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        given.encoder, num_labels=data.Y.shape[1], problem_type="multi_label_classification"
    )
    labels = data.Y.astype(float).tolist()
    examples = [{"input_ids": x, "labels": y} for x, y in zip(texts, labels, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=1,
            save_strategy="no",
            use_cpu=given.device == "cpu",
            bf16=ours.module.is_bfloat16,
            per_device_train_batch_size=16,
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(
            model, arguments, train_dataset=examples, processing_class=tokenizer
        )
        return found | {"Trainer": rates(len(data), trainer.train)}


if __name__ == "__main__":
    main()
