"""The JSON of mlf's own routes. These classes check requests, and describe both ways in OpenAPI."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, WithJsonSchema
from pydantic import JsonValue as Json

from mlf.tagger.answering import Question

# The model's reader judges a row, and words the fault better.
Row: TypeAlias = Annotated[
    SkipValidation[Json], WithJsonSchema({"type": ["string", "object", "array"]})
]
TopK: TypeAlias = Annotated[int, Field(ge=1, le=10**9, description="The K best labels, best first")]


class Message(BaseModel):
    """Takes no key that it does not declare, and no value of another type."""

    model_config = ConfigDict(strict=True, extra="forbid")


class TagRequest(Message):
    rows: list[Row] = Field(description="Texts, objects with the model's columns, or numbers")
    scores: bool = Field(False, description="Add each label's probability or score")
    explain: bool = Field(False, description="Add the words or columns behind each label")
    top_k: TopK | None = None
    threshold: float | dict[str, float] | None = Field(
        None, description="The labels whose score is above it; or a threshold for some labels"
    )
    precision: float | None = Field(
        None, gt=0, le=1, description="The least micro precision of the labels, at 90% confidence"
    )
    accept: float | None = Field(
        None, gt=0, le=1, description="Mark rows whose mean F is at least this, at 90% confidence"
    )
    recall: dict[str, float] | None = Field(
        None, description="The least recall of some labels, at 90% confidence"
    )

    def question(self) -> Question:
        return Question(**{name: value for name, value in self if name != "rows"})


class Prediction(BaseModel):
    """A line of `mlf predict`."""

    id: Json = Field(None, description="The row's own, if it has one")
    labels: list[str]
    accepted: bool | None = Field(None, description="The row may pass unread")
    expected_f: float | None = None
    scores: dict[str, float] | None = None
    explain: dict[str, list[tuple[str, float]]] | None = None
    no_evidence: bool = Field(False, description="The row holds no feature that the model knows")


class TagResponse(BaseModel):
    predictions: list[Prediction]
    model: str = Field(description="The SHA-256 of the model file that answered")


class Column(BaseModel):
    name: str
    kind: Literal["text", "number", "category"]


class Description(BaseModel):
    model: str
    labels: list[str]
    scores: Literal["probabilities", "margins"]
    columns: list[Column] = Field(description="None are listed if the features are numbered")
    example: Row = Field(description="A row that the model takes")


class Health(BaseModel):
    status: Literal["UP"]
    model: str


class Failure(BaseModel):
    error: str = Field(description="One line")
