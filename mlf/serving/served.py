"""One version of a model file, loaded and warm."""

import hashlib
from collections.abc import Sequence
from itertools import islice

from mlf.data.predictions import prediction_lines
from mlf.serving.rows import Line, Record, Rows, joined, reader_of
from mlf.store.model_file import load
from mlf.system.files import reading
from mlf.tagger.answering import Answerer, Question
from mlf.tagger.tagger import Tagger


class Served:
    """Answers rows. `digest` is the file's SHA-256."""

    def __init__(self, path: str, n_jobs: int, device: str | None = None) -> None:
        with reading(path), open(path, "rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()
        model = load(path, device=device)
        if isinstance(model, Tagger):
            self.answerer = model.answerer()
        else:
            self.answerer = Answerer(model, [str(label) for label in range(len(model.classes_))])
        self.answerer.classifier.set_params(n_jobs=n_jobs)
        self.has_margins = hasattr(self.answerer.classifier, "decision_function")
        self.reader = reader_of(model)
        self._warm_up()

    def answer(self, requests: Sequence[Rows], question: Question) -> list[list[Line]]:
        """Return the lines of each request's rows, which are predicted as one batch."""
        rows = joined(requests)
        answers = self.answerer(rows, self.reader.features(rows), question)
        lines = prediction_lines(self.answerer.label_names, answers)
        return [list(islice(lines, len(own))) for own in requests]

    def description(self) -> Record:
        """Return what a client needs to know to send rows."""
        return {
            "model": self.digest,
            "labels": list(self.answerer.label_names),
            "scores": "margins" if self.has_margins else "probabilities",
            "columns": self.reader.fields(),
            "example": self.reader.example(),
        }

    def _warm_up(self) -> None:
        """Load or compile every kernel that a request can need."""
        row = self.reader.read([self.reader.example()])
        self.answer([row], Question())
        self.answer([row, row], Question(rule="threshold", scores=True))
        self.answer([row], Question(top_k=1, explain=True))
