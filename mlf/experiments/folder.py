"""The run directory: NAME.plan for each config, and cells/KEY.json, which the plans share."""

import json
import logging
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from mlf.errors import InputError
from mlf.experiments.cells import Cell
from mlf.experiments.claims import Claims
from mlf.experiments.migrations import OLD_NAMES, key_of, migrated
from mlf.experiments.plan import FORMAT_VERSION, Plan
from mlf.system.files import PathLike, atomic_write, check_output, make_folder, reading

Stored = TypeVar("Stored", bound=BaseModel)

MAX_BYTES = 2**27

log = logging.getLogger("mlf")


class NewerFormat(InputError):
    """A whole file that this version cannot read, and so must not replace."""


class RunFolder:
    """Files appear whole or not at all, so any number of runs may share a folder."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)

    def create(self) -> None:
        """Make the folder, and refuse one that cannot be written."""
        make_folder(self.path, "cells")
        check_output(self._cell_path("any"))

    def cell(self, key: str) -> Cell | None:
        """Return a finished cell. A damaged one counts as missing."""
        path = self._cell_path(key)
        if not path.exists():
            return self._old_cells.get(key)
        return self._whole(path)

    @cached_property
    def _old_cells(self) -> dict[str, Cell]:
        """The cells of earlier formats, by the keys that they would have now."""
        cells = map(self._whole, sorted((self.path / "cells").glob(OLD_NAMES)))
        return {key_of(dict(cell)): cell for cell in cells if cell}

    def _whole(self, path: Path) -> Cell | None:
        try:
            return read(Cell, path)
        except NewerFormat:
            raise
        except InputError as error:
            log.warning("%s; it counts as missing", error)
            return None

    def put_cell(self, key: str, cell: Cell) -> None:
        with atomic_write(self._cell_path(key)) as file:
            file.write(cell.model_dump_json(exclude_none=True) + "\n")

    def claims(self) -> Claims:
        return Claims(self.path / ".claims")

    def plan_path(self, name: str) -> Path:
        return self.path / f"{name}.plan"

    def put_plan(self, name: str, plan: Plan) -> None:
        with atomic_write(self.plan_path(name)) as file:
            file.write(plan.model_dump_json(indent=1) + "\n")

    def _cell_path(self, key: str) -> Path:
        return self.path / "cells" / f"{key}.json"


def read(schema: type[Stored], path: Path) -> Stored:
    """Return the cell or plan in a file."""
    kind = schema.__name__.lower()
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"past the limit of {MAX_BYTES:,} bytes", path)
        raw = path.read_bytes()
    try:
        values = json.loads(raw)
        newer = values["format_version"] > FORMAT_VERSION
        if schema is Cell:
            values = migrated(values, path.stem)
        stored = None if newer else schema.model_validate(values)
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise InputError(f"damaged, or not a {kind} of mlf run", path) from None
    if stored is None:
        raise NewerFormat(f"a {kind} from a newer mlf; upgrade to read it", path)
    return stored
