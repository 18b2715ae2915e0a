"""What the training commands share: their options, and the way from data to a model file."""

import logging
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlf.cli.options import choice, read_options, together
from mlf.cli.output import in_words
from mlf.errors import InputError
from mlf.files import check_output

if TYPE_CHECKING:
    from mlf.arrays import Labels, Matrix
    from mlf.tagger.tagger import Tagger

log = logging.getLogger("mlf")

_COLUMN_KEYS = ("labels", "text", "features")

# No option has a default, so that a config's value stands unless the flag is given.
training_options = together(
    click.argument("data"),
    click.option("-o", "--output", required=True, metavar="MODEL", help="The file to write."),
    click.option("--config", metavar="YAML", help="A file of options; flags override it."),
    click.option("--valid", metavar="DATA", help="Tune on these rows, not by cross-validation."),
    click.option("--seed", type=int, help="Default: 0."),
    click.option("--jobs", type=int, help="Threads. Default: every allocated core."),
    read_options,
    click.option("--language", metavar="NAME", help="For stemming, or none. Default: english."),
    click.option("--keep-words", type=int, help="Keep this many, by information gain."),
)
feature_options = together(
    click.option("--weighting", type=choice("tfidf", "counts"), help="Default: tfidf."),
    click.option("--lead", type=float, help="Extra count of a text's first words. Default: tuned."),
    click.option("--word-pairs/--no-word-pairs", default=None, help="Add neighbouring words."),
    click.option("--min-count", type=int, help="Texts that must hold a word. Default: 1."),
    click.option("--standardize/--no-standardize", default=None, help="Dense numbers; default on."),
)


def tunable(flag: str, description: str) -> Any:
    """Return an option for a hyperparameter: one value, or several to tune over."""
    return click.option(flag, multiple=True, metavar="X[,X...]", help=description)


class Training:
    """A training command's work. Making one checks the options and reads the data."""

    def __init__(self, data: str, output: str, config: str | None = None, **options: Any) -> None:
        self.started, self.output = time.perf_counter(), output
        check_output(output, data, config, options.get("valid"))
        from mlf.config.training import build_tagger
        from mlf.data.load import load_data, load_like

        self.config = _merge(config, options)
        check_output(output, self.config.valid)
        self.data = load_data(data, self.config.read_options())
        layout = self.data.layout
        if layout.format != "arff" and layout.labels:  # the roles may have been inferred
            roles = {"text": layout.text, "features": layout.features, "labels": layout.labels}
            log.info("columns: %s", in_words({role: n for role, n in roles.items() if n}))
        valid = load_like(self.config.valid, self.data) if self.config.valid else None
        self.tagger = build_tagger(self.config)
        self.prepared = self.tagger._prepare(self.data, valid)

    def arrays(self, spec: str) -> "tuple[Matrix, Labels]":
        """Return other rows' features and labels, as the classifier will see them.

        Labels that training lacks follow the others, so that they can count as misses.
        """
        from mlf.data.load import load_like

        other = load_like(spec, self.data)
        self.tagger._adopt(self.prepared)
        names = list(dict.fromkeys([*self.data.label_names, *other.label_names]))
        return self.tagger._transform(other), other.labels_as(names)

    def run(self, say_chosen: bool = True, **more: Any) -> "Tagger":
        """Train, write the model file and say what was chosen."""
        from mlf.store.model_file import save

        (n_rows, n_features), n_labels = self.prepared.X.shape, self.prepared.Y.shape[1]
        self.tagger._fit_prepared(self.prepared, **more)
        save(self.tagger, self.output)
        size = f"{n_rows:,} rows, {n_features:,} features and {n_labels:,} labels"
        log.info("trained on %s in %.1f s", size, time.perf_counter() - self.started)
        if say_chosen and (chosen := self.tagger.classifier.chosen()):
            log.info("chosen: %s", in_words(chosen))
        log.info("wrote %s (%s bytes)", self.output, f"{os.path.getsize(self.output):,}")
        return self.tagger


def train_and_save(**options: Any) -> "Tagger":
    """Run a training command. Beside `training_options`, `options` are keys of the config."""
    return Training(**options).run()


def _merge(path: str | None, options: dict[str, Any]) -> Any:
    """Return the training config that the file and the flags make together."""
    from pydantic import BaseModel

    from mlf.config.training import TrainingConfig
    from mlf.config.yaml_file import load_config

    class Named(BaseModel):
        model: str | None = None

    flags = {key: value for key, value in options.items() if value is not None and value != ()}
    for key, value in flags.items():
        if isinstance(value, tuple) and key not in _COLUMN_KEYS:
            flags[key] = [part.strip() for entry in value for part in str(entry).split(",")]
    if "calibration" in flags:
        flags.setdefault("no_calibration", False)

    context = click.get_current_context(silent=True)
    named = (load_config(Named, path).model or "").lower() or None
    if context and "model" not in context.params and named not in (None, flags.get("model")):
        raise InputError(
            f"is for the model {named}, which {context.command_path} does not train", path
        )
    if named is None and "model" not in flags:
        raise InputError("name a model, with --model or in the config")

    config = load_config(TrainingConfig, path, flags)
    update: dict[str, Any] = {"jobs": config.jobs or -1}
    if path and config.valid and "valid" not in flags:
        beside = Path(path).parent / config.valid
        update["valid"] = str(beside) if beside.exists() else config.valid
    return config.model_copy(update=update)
