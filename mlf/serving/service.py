"""What the routes share: the model file, the queues, and Label Studio's configs."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import JsonValue

from mlf.serving import limits as bounds
from mlf.serving.batching import Job, Queue
from mlf.serving.limits import Limits, Refusal
from mlf.serving.rows import Line
from mlf.serving.served import Served
from mlf.serving.watching import ModelFile
from mlf.tagger.answering import Question

MOST_PROJECTS = 32  # whose labelling configs are remembered


class Service:
    """Requests wait by whether they are large and whether they are explained.

    So slow work never stands before quick work.
    """

    def __init__(self, file: ModelFile, limits: Limits) -> None:
        self.file = file
        self.limits = limits
        self.queues: dict[tuple[bool, bool], Queue] = defaultdict(lambda: Queue(limits))
        self.configs: dict[object, str] = {}

    def remember(self, project: object, config: str) -> None:
        self.configs.pop(project, None)
        self.configs[project] = config
        if len(self.configs) > MOST_PROJECTS:
            del self.configs[next(iter(self.configs))]

    async def lines(
        self, model: Served, rows: Sequence[JsonValue], question: Question, size: int
    ) -> list[Line]:
        """Return each row's line of `mlf predict`. `size` is that of the rows, in bytes."""
        if len(rows) > self.limits.max_rows:
            raise Refusal(413, f"{len(rows):,} rows are past the limit of {self.limits.max_rows:,}")
        most_explained = self.limits.max_bytes // bounds.EXPLAINED_SHARE
        if question.explain and size > most_explained:
            cause = f"the request is past the limit of {most_explained:,} bytes for explain"
            raise Refusal(413, cause)
        if not rows:
            return []
        cost = bounds.EXPLAINING_COST if question.explain else 1
        is_large = cost * len(rows) > bounds.MOST_QUICK_ROWS or cost * size > bounds.SMALL_BYTES
        return await self.queues[is_large, question.explain].answer(Job(model, rows, question))
