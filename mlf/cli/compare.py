"""`mlf compare`."""

from typing import Any

import click

from mlf.cli.evaluate import refuse_models
from mlf.cli.options import beta_option, json_option, read_options, skip_option
from mlf.cli.output import in_words, print_json, print_table
from mlf.config.options import reading

_TITLES = ("a", "b", "b - a", "95% from", "to", "p")
_FORMS = {
    "a": ".4f",
    "b": ".4f",
    "difference": "+z.4f",
    "low": "+z.4f",
    "high": "+z.4f",
    "p": ".4f",
}


@click.command()
@click.argument("predictions", nargs=2, metavar="PREDICTIONS PREDICTIONS")
@click.argument("data")
@beta_option
@click.option("--per-label", is_flag=True, help="Add each label, those that b made worse first.")
@skip_option
@json_option
@read_options
def compare(
    predictions: tuple[str, str],
    data: str,
    beta: float | None,
    per_label: bool,
    skip_unknown: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Test whether two files of predictions differ in quality.

    For each measure: both values, the second minus the first, its 95% interval and a p-value.
    """
    refuse_models(predictions)
    from mlf.reports import evaluation

    matched = evaluation.Matched.read(predictions, data, reading(options), skip_unknown)
    results = evaluation.compare(matched, beta or 1.0)
    labels = evaluation.compare_labels(matched, beta or 1.0) if per_label else []
    if as_json:
        print_json({**results, "per_label": labels} if per_label else results)
        return
    print_table([["", *_TITLES], *([name, *_figures(test)] for name, test in results.items())])
    a, b = map(in_words, predictions)
    click.echo(f"\na is {a}, b is {b}; {len(matched.true):,} rows")
    if per_label:
        n_worse = sum(label["difference"] < 0 for label in labels)
        click.echo(f"\nF{beta or 1:g} is lower in b for {n_worse:,} of {len(labels):,} labels\n")
        rows = ([in_words(t["label"]), in_words(t["true"]), *_figures(t)] for t in labels)
        print_table([["label", "true", *_TITLES], *rows])


def _figures(test: dict[str, Any]) -> list[str]:
    return [format(test[key], form) for key, form in _FORMS.items()]
