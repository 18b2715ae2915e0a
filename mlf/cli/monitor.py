"""`mlf monitor`."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import click

from mlf.cli.options import device_option, json_option, read_options
from mlf.config.options import reading
from mlf.errors import InputError

N_SHOWN = 10
FEW_ROWS = 100
_SENTENCES = {
    "word": "{name} is in {now} of rows, and was in {before}",
    "category": "{name} is in {now} of rows, and was in {before}",
    "unknown words": "{now} of a row's words are unknown to the model, and {before} were",
    "length": "a typical text has {now} characters, and had {before}",
    "label": "the label {name} is expected in {now} of rows, and was in {before}",
    "doubt": "the model's doubt about a typical row is {now}, and was {before}",
    "mean": "the column {name} has a mean of {now}, and had {before}",
    "spread": "the column {name} has a standard deviation of {now}, and had {before}",
    "missing": "the column {name} is missing in {now} of rows, and was in {before}",
}


@click.command()
@click.argument("model")
@click.argument("data")
@json_option
@device_option
@read_options
def monitor(model: str, data: str, as_json: bool, device: str | None, **options: Any) -> None:
    """Say how new rows differ from the training rows.

    DATA needs no labels, and may be of any length. The strongest sign comes first. The exit status
    is 0 whether or not anything has changed.
    """
    from mlf.store.model_file import load
    from mlf.tagger.streaming import stream_features
    from mlf.tagger.tagger import Tagger

    tagger = load(model, device=device)
    if not isinstance(tagger, Tagger):
        raise InputError("it was trained on a matrix; monitor needs a model of a Tagger", model)
    tagger.classifier_.set_params(n_jobs=-1)
    names, batches = stream_features(tagger, data, reading(options))
    try:
        compare = tagger.monitoring(names)
    except InputError as error:
        raise InputError(error.cause, model) from None
    found = compare(_unrefused(batches))
    click.echo(json.dumps(found, ensure_ascii=False) if as_json else "\n".join(_lines(found)))


def _unrefused(batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        if isinstance(batch, InputError):
            raise batch
        yield batch


def _lines(found: dict[str, Any]) -> Iterator[str]:
    rows = f"{found['rows']:,} {'row' if found['rows'] == 1 else 'rows'}"
    if found["changed"]:
        yield f"changed, in {rows}:"
        yield from (f"  {_sentence(**sign)}" for sign in found["signs"][:N_SHOWN])
        if n_more := len(found["signs"][N_SHOWN:]):
            yield f"  and {n_more:,} more, which --json lists"
    elif found["rows"] < FEW_ROWS:
        yield f"no sign of change in {rows}, but so few show only a large change"
    else:
        yield f"no sign of change in {rows}"
    yield "only labels show the score: label a random sample of these rows, and mlf evaluate it"


def _sentence(kind: str, name: str, before: float, now: float) -> str:
    figure = _amount if kind in ("length", "doubt", "mean", "spread") else _share
    return _SENTENCES[kind].format(name=repr(name), before=figure(before), now=figure(now))


def _share(value: float) -> str:
    return f"{value:.1%}" if 0 < min(value, 1 - value) < 0.01 else f"{value:.0%}"


def _amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 9):.3g}"
