"""`mlf refit`."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from mlf.cli.options import device_option, flags, read_options
from mlf.cli.output import in_words
from mlf.cli.training import data_argument, log, model_option, save_model
from mlf.config.options import ROWS, TAXONOMY, TRAINING, reading
from mlf.data.options import LabelHints, ReadOptions
from mlf.errors import InputError
from mlf.system.files import check_output
from mlf.system.process import defer_numpy_tools

if TYPE_CHECKING:
    from mlf.tagger.tagger import Tagger


@click.command()
@click.argument("model")
@data_argument
@model_option
@flags(option for option in TRAINING if option.name != "seed")
@device_option
@read_options
@flags((*ROWS, TAXONOMY))
@click.option("--fewer-rows", is_flag=True, help="Allow under half as many rows as the model had.")
def refit(
    model: str,
    data: tuple[str, ...],
    output: str,
    valid: str | None,
    jobs: int | None,
    device: str | None,
    fewer_rows: bool,
    **options: Any,
) -> None:
    """Train a model's recorded choices on new data, without a search.

    DATA is all the rows to learn from, the old ones too. They may have new labels. A row of a later
    file replaces the same row of an earlier one. Files are read as they were in training. The
    output may be MODEL itself.
    """
    started = time.perf_counter()
    check_output(output, *data, valid, options["label_names"], options["taxonomy"])
    defer_numpy_tools()
    from mlf.data.load import load_like, load_several
    from mlf.data.taxonomy import Taxonomy
    from mlf.store.model_file import load
    from mlf.tagger.tagger import Tagger

    old = load(model, device=device)
    if not isinstance(old, Tagger):
        raise InputError("this is a bare estimator, which knows nothing of data files", model)
    recorded = (old.settings or {}) | old.get_params(deep=False)
    own = {
        o.name: recorded.get(o.name) if options[o.name] is None else options[o.name] for o in ROWS
    }
    old.set_params(duplicates=own["duplicates"], partial=own["partial"], empty=own["empty"])
    old.settings = {k: v for k, v in ((old.settings or {}) | own).items() if v is not None} or None
    if options["taxonomy"]:
        old.taxonomy_, old.had_rows_ = Taxonomy.of(options["taxonomy"]), None
        old.settings = (old.settings or {}) | {"taxonomy": options["taxonomy"]}
    as_before = _reading(old, reading(options | own))
    rows = load_several(data, as_before, old.label_names_, corrects=True)
    told = {name: list(options[name]) for name in ("columns", "ignore") if options[name]}
    old.settings = ((old.settings or {}) | told) or None
    old.classifier_.set_params(n_jobs=-1 if jobs is None else jobs)
    new = old.refit_rows(rows, load_like(valid, rows) if valid else None, fewer_rows)
    known, found = set(old.label_names_), set(new.label_names_)
    if added := sorted(found - known):
        log.info("new labels: %s", in_words(added))
    if gone := sorted(known - found):
        log.warning("no row has these labels, so the new model lacks them: %s", in_words(gone))
    members = [each.classifier_.chosen().get("models", {}) for each in (old, new)]
    has_searched = old.classifier_.settled()[1].get("members")
    if has_searched and (dropped := [name for name in members[0] if name not in members[1]]):
        log.warning("left out %s, which auto does not train on such rows", in_words(dropped))
    save_model(new, output, started)


def _reading(model: "Tagger", given: ReadOptions) -> ReadOptions:
    """Return the roles of training, but for those that are `given`."""
    from mlf.data.tables.cells import folded

    if not model.origin_["rows"]:  # it was made from a taxonomy alone
        return given
    trained = model.featurizer_.inputs.layout
    has_roles = bool(given.text or given.features)
    roles = given if has_roles else trained
    # A new label may be a new 0/1 column, which the old list of columns would leave out.
    hints = LabelHints(tuple(model.label_names_), complete=False)
    are_flags = set(trained.labels) == set(model.label_names_)
    taken = set(map(folded, given.about_rows().values()))

    settings = model.settings or {}
    listed = trained.listed_labels
    if settings.get("label_names") and not listed:  # before format 5, the list was not kept
        listed = tuple(model.label_names_)

    def recorded(name: str) -> tuple[str, ...]:
        value = settings.get(name) or ()
        return (value,) if isinstance(value, str) else tuple(value)

    def free(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if has_roles or folded(name) not in taken)

    return replace(
        given,
        labels=given.labels or (() if are_flags else trained.labels),
        text=free(roles.text),
        features=free(roles.features),
        categories=None if roles.categories is None else free(roles.categories),
        label_separator=given.label_separator or trained.label_separator,
        columns=given.columns or recorded("columns"),
        ignore=given.ignore or (() if has_roles else recorded("ignore")),
        listed_labels=listed,
        hints=hints,
    )
