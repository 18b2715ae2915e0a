"""`mlf compare`."""

from typing import Any

import click

from mlf.cli.options import beta_option, json_option, read_options, skip_option
from mlf.cli.output import in_words, print_json, print_table
from mlf.config.options import reading


@click.command()
@click.argument("predictions", nargs=2, metavar="PREDICTIONS PREDICTIONS")
@click.argument("data")
@beta_option
@skip_option
@json_option
@read_options
def compare(
    predictions: tuple[str, str],
    data: str,
    beta: float | None,
    skip_unknown: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Test whether two files of predictions differ in quality.

    For each measure: both values, the second minus the first, its 95% interval and a p-value.
    """
    from mlf.reports import evaluation

    matched = evaluation.Matched.read(predictions, data, reading(options), skip_unknown)
    results = evaluation.compare(matched, beta or 1.0)
    if as_json:
        print_json(results)
        return
    forms = {"a": ".4f", "b": ".4f", "difference": "+z.4f", "low": "+z.4f", "high": "+z.4f"}
    forms["p"] = ".4f"
    rows = [[name, *(format(r[k], f) for k, f in forms.items())] for name, r in results.items()]
    print_table([["", "a", "b", "b - a", "95% from", "to", "p"], *rows])
    a, b = map(in_words, predictions)
    click.echo(f"\na is {a}, b is {b}; {len(matched.true):,} rows")
