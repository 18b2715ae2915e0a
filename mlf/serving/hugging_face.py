"""Hugging Face's text classification, as `InferenceClient.text_classification` speaks it."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue, RootModel
from scipy.special import expit

from mlf.core.arrays import log_odds
from mlf.serving.messages import Message, TopK
from mlf.serving.rows import Line, Record
from mlf.tagger.answering import Question


class Parameters(Message):
    top_k: TopK | None = None
    function_to_apply: Literal["sigmoid", "none"] | None = Field(
        default=None,
        description="With none, scores are log-odds or margins in place of probabilities",
    )


class ClassifyRequest(BaseModel):
    model_config = ConfigDict(strict=True)  # clients also send "options", meant for the hub

    inputs: str | list[str]
    parameters: Parameters | None = None

    def texts(self) -> list[JsonValue]:
        return [self.inputs] if isinstance(self.inputs, str) else list(self.inputs)

    def question(self) -> Question:
        return Question(top_k=self.parameters.top_k if self.parameters else None, scores=True)

    def ranking(self, line: Line, has_margins: bool) -> list[Record]:
        """Return one text's labels, best first."""
        given, scores = self.parameters or Parameters(), line["scores"]
        names = line["labels"] if given.top_k else sorted(scores, key=lambda name: -scores[name])
        values = np.array([scores[name] for name in names])
        if has_margins != (given.function_to_apply == "none"):
            values = expit(values) if has_margins else log_odds(values)
        return [{"label": n, "score": v} for n, v in zip(names, values.tolist(), strict=True)]


class Scored(BaseModel):
    label: str
    score: float


class ClassifyResponse(RootModel[list[list[Scored]]]):
    """For each text its labels, best first."""
