"""Cells of earlier formats, as those of the present one. Their files are never rewritten.

Plans need no step: the earlier ones only lack fields that have defaults.
"""

from typing import Any

from mlf.experiments.cells import cell_key, unpacked
from mlf.experiments.config import as_in_papers
from mlf.experiments.plugins import keys_of_mlf
from mlf.experiments.probabilities import PROBABILITIES

OLD_NAMES = "?" * 20 + ".json"  # the keys of formats 1 and 2 are shorter than today's


def migrated(cell: dict[str, Any], name: str) -> dict[str, Any]:
    """Return the JSON of a cell in the present format. `name` is its file's, without the suffix."""
    if cell["format_version"] < 2:
        cell = _with_width(cell)
    if cell["format_version"] < 3:
        cell = _with_whole_lists(_with_all_settings(cell, name))
    return cell


def key_of(cell: dict[str, Any]) -> str:
    """Return the key of a cell with these fields."""
    made = (cell[field] for field in ("data_digest", "settings", "seed", "revision"))
    return cell_key(*made, fold=cell.get("fold"), inputs=cell.get("inputs_digest"))


def _with_width(cell: dict[str, Any]) -> dict[str, Any]:
    """Format 1 does not state the number of labels, but its Hamming loss tells it."""
    rows = cell.get("rows")
    if rows is None:
        return cell
    codes = unpacked(rows["codes"], len(rows["kinds"]), rows["count"])
    wrong = [true + predicted - 2 * hits for hits, true, predicted in rows["kinds"]]
    mean_wrong = sum(wrong[code] for code in codes) / len(codes)
    loss = cell["scores"].get("hamming_loss")
    return cell | {"rows": rows | {"width": round(mean_wrong / loss) if loss else 1}}


def _with_all_settings(cell: dict[str, Any], name: str) -> dict[str, Any]:
    """State the papers' pipeline in a cell from the time when there was no other.

    Only such a cell is named for just the settings that it states.
    """
    if not key_of(cell).startswith(name):
        return cell
    return cell | {"settings": as_in_papers(cell["settings"])}


def _with_whole_lists(cell: dict[str, Any]) -> dict[str, Any]:
    """A plugin's function got a list as one value, which is now written as a list within a list."""
    settings = dict(cell["settings"])
    if cell.get("inputs_digest") is None or settings["model"] == PROBABILITIES:
        return cell
    for key, value in cell["settings"].items():
        if isinstance(value, list) and key not in keys_of_mlf({"decode": ""}):
            settings[key] = [value]
    return cell | {"settings": settings}
