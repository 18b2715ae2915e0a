"""`mlf inspect`."""

import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from mlf.cli.options import json_option, read_options
from mlf.cli.output import in_words, print_json, print_table
from mlf.config.options import reading
from mlf.data.formats import with_suffix
from mlf.system.files import STANDARD, as_file

_ZIP = b"PK\x03\x04"


@click.command()
@click.argument("source", metavar="DATA|MODEL")
@json_option
@click.option("--label", multiple=True, help="Of a model: show this label's strongest features.")
@click.option("--top", type=click.IntRange(min=1), default=10, help="How many. Default: 10.")
@read_options
def inspect(source: str, as_json: bool, label: tuple[str, ...], top: int, **options: Any) -> None:
    """Describe a data file or a model."""
    if _is_piped_model(source, options) or is_model(Path(source)):
        from mlf.store.summary import describe_model

        with as_file(source) as path:
            facts = describe_model(path, label, top)
    elif label:
        raise click.UsageError("--label is for models; --labels names the data's label columns.")
    else:
        from mlf.features.summary import describe_data

        facts = describe_data(source, reading(options))
    if as_json:
        print_json(facts)
        return
    strongest = facts.pop("strongest", {})
    known = {key: value for key, value in facts.items() if value not in (None, [], {})}
    print_table([[key.replace("_", " "), in_words(value)] for key, value in known.items()], left=2)
    for name, features in strongest.items():
        click.echo(f"\nstrongest features of {in_words(name)}" + ("" if features else ": none"))
        print_table([[in_words(f["feature"]), f"{f['weight']:+.4f}"] for f in features])


def _is_piped_model(source: str, options: dict[str, Any]) -> bool:
    stdin: Any = sys.stdin
    if source != STANDARD or options["format"]:
        return False
    head = stdin.buffer.peek(60)[:60]  # with the name of an archive's first member
    return head[:4] == _ZIP and not any(name in head for name in (b".xml", b"rels", b"xl/"))


def is_model(path: Path) -> bool:
    if path.suffix.lower() == ".mlf":
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if file.read(4) != _ZIP:
            return False
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "model.json" in archive.namelist() and len(archive.namelist()) > 1
    return path.suffix.lower() != ".zip" and not with_suffix(path.suffix)
