"""What the training commands share: their options, and the way from data to a model file."""

import logging
import os
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlf.cli import ahead
from mlf.cli.options import Decorator, flag, flags, together
from mlf.cli.output import in_words
from mlf.config.option import Option
from mlf.config.options import FEATURES, READING, ROWS, TAXONOMY, TRAINING
from mlf.config.registry import METHODS, all_options
from mlf.errors import InputError
from mlf.system.files import check_output, is_stdout
from mlf.system.process import defer_numpy_tools, when_compiling

if TYPE_CHECKING:
    from mlf.tagger.prepared import Prepared
    from mlf.tagger.tagger import Tagger

log = logging.getLogger("mlf")

data_argument = click.argument("data", nargs=-1, required=True)
model_option = click.option(
    "-o", "--output", required=True, metavar="MODEL", help="The file to write."
)


def training_options(models: Sequence[str], features: Sequence[Option] = FEATURES) -> Decorator:
    """Return the arguments and flags of a command that trains any of `models`."""
    own = []
    for option in dict.fromkeys(o for name in models for o in METHODS[name].options):
        takers = [name for name in models if option in METHODS[name].options]
        own.append(flag(option, f"{', '.join(takers)}: " if len(takers) <= len(models) / 2 else ""))
    return together(
        click.argument("data", nargs=-1, required=list(models) != ["auto"]),
        model_option,
        click.option("--config", metavar="YAML", help="A file of options; flags override it."),
        flags((*TRAINING, *READING, *ROWS, TAXONOMY, *features)),
        *own,
    )


class Training:
    """A training command's work. Making one checks the options and reads the data."""

    def __init__(
        self, data: Sequence[str], output: str, config: str | None = None, **options: Any
    ) -> None:
        self.started, self.output = time.perf_counter(), output
        check_output(output, *data, config, options.get("valid"))
        defer_numpy_tools()
        from mlf.data.load import load_like, load_several
        from mlf.data.taxonomy import Taxonomy
        from mlf.tagger.build import build_tagger
        from mlf.tagger.python_rows import text_rows

        self.config = _merge(config, options)
        check_output(output, self.config.valid, self.config.label_names, self.config.taxonomy)
        if self.config.model == "auto":
            when_compiling(lambda: ahead.start(self.config.jobs))
        self.tagger = build_tagger(self.config)
        self.tagger.feature_settings()  # which finds any encoder
        self.tagger.classifier.check_settings()
        given = self.config.weights, self.config.partial, self.config.taxonomy
        self.tagger.classifier.check_takes(*map(bool, given))
        taxonomy = self.tagger.taxonomy = self.config.taxonomy and Taxonomy.of(self.config.taxonomy)
        if data:
            self.data = load_several(
                data, self.config.read_options(), taxonomy.labels if taxonomy else ()
            )
        elif not taxonomy:
            raise click.UsageError("Missing argument 'DATA...'; without it, give --taxonomy.")
        elif idle := self.config.given((*READING, *ROWS, TRAINING[0])):
            raise InputError(f"--{next(iter(idle)).replace('_', '-')} has no effect without DATA")
        else:
            self.data = replace(text_rows([]), source=self.config.taxonomy)
        layout = self.data.layout
        if layout.format != "arff" and layout.labels:  # the roles may have been inferred
            roles = {"text": layout.text, "features": layout.features, "labels": layout.labels}
            log.info("columns: %s", in_words({role: n for role, n in roles.items() if n}))
        self.valid = load_like(self.config.valid, self.data) if self.config.valid else None

    @cached_property
    def prepared(self) -> "Prepared":
        return self.tagger.prepare(self.data, self.valid)

    def run(self, say_chosen: bool = True, **more: Any) -> "Tagger":
        """Train, write the model file and say what was chosen."""
        self.tagger.fit_prepared(self.prepared, **more)
        save_model(self.tagger, self.output, self.started, say_chosen)
        return self.tagger


def save_model(tagger: "Tagger", output: str, started: float, say_chosen: bool = False) -> None:
    """Write the model file, and say what it was trained on since `started`."""
    from mlf.store.model_file import save

    save(tagger, output)
    size = f"{tagger.origin_['rows']:,} rows, {tagger.classifier_.n_features_in_:,} features"
    seconds = time.perf_counter() - started
    log.info(
        "trained on %s and %s labels in %.1f s", size, f"{len(tagger.label_names_):,}", seconds
    )
    if say_chosen and (chosen := tagger.classifier_.chosen()):
        log.info("chosen: %s", in_words(chosen))
    if is_stdout(output):  # what the command goes on to print must not join the model
        click.get_current_context().with_resource(redirect_stdout(sys.stderr))
    elif os.path.isfile(output):
        log.info("wrote %s (%s bytes)", output, f"{os.path.getsize(output):,}")


def _merge(path: str | None, options: dict[str, Any]) -> Any:
    """Return the training config that the file and the flags make together."""
    from pydantic import BaseModel

    from mlf.config.training import TrainingConfig
    from mlf.config.yaml_file import load_config

    class Named(BaseModel):
        model: str | None = None

    given = {key: value for key, value in options.items() if value is not None and value != ()}
    for key, value in given.items():
        if isinstance(value, tuple) and all_options()[key].tuned:
            given[key] = [part.strip() for entry in value for part in str(entry).split(",")]
    if "calibration" in given:
        given.setdefault("no_calibration", False)

    context = click.get_current_context(silent=True)
    named = (load_config(Named, path).model or "").lower() or None
    if context and "model" not in context.params and named not in (None, given.get("model")):
        raise InputError(
            f"is for the model {named}, which {context.command_path} does not train", path
        )
    if named is None and "model" not in given:
        raise InputError("name a model, with --model or in the config")

    config = load_config(TrainingConfig, path, given)
    if METHODS[config.model].stored is None:
        raise InputError(f"{config.model} is a baseline, which only mlf run trains", path)
    update: dict[str, Any] = {"jobs": config.jobs or -1}
    for key in ("valid", "label_names", "encoder", "taxonomy"):
        if path and (file := getattr(config, key)) and key not in given:
            beside = Path(path).parent / file
            update[key] = str(beside) if beside.exists() else file
    return config.model_copy(update=update)
