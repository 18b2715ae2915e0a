"""`mlf evaluate`."""

import logging
from dataclasses import replace
from typing import Any

import click

from mlf.cli.options import beta_option, json_option, read_options, reading
from mlf.cli.output import in_words, print_json, print_table

log = logging.getLogger("mlf")


@click.command()
@click.argument("predictions")
@click.argument("data")
@beta_option
@click.option("--per-label", is_flag=True, help="Add each label's counts and measures.")
@json_option
@read_options
def evaluate(
    predictions: str, data: str, beta: float | None, per_label: bool, as_json: bool, **options: Any
) -> None:
    """Score predictions against the true labels.

    Rows are matched by their order, and labels by their names.
    """
    from mlf.data.load import load_data
    from mlf.data.predictions import check_same_rows, read_predictions
    from mlf.data.tables.label_cells import warn_of_look_alikes
    from mlf.measures import sets as metrics

    beta = beta or 1.0
    guessed = read_predictions(predictions)
    labels_only = replace(reading(options), text=(), features=(), categories=())
    true = load_data(data, labels_only, known_labels=guessed.label_names)
    check_same_rows(guessed, true)
    names = list(dict.fromkeys([*true.label_names, *guessed.label_names]))
    if guessed.label_names and set(guessed.label_names).isdisjoint(true.label_names):
        log.warning("no predicted label occurs in %s; are they named alike?", data)
    elif len(names) > len(true.label_names):
        warn_of_look_alikes(names, predictions)
    truth, predicted = true.labels_as(names), guessed.labels_as(names)

    facts: dict[str, Any] = {"rows": len(true), "labels": len(names), "beta": beta}
    facts |= metrics.summary(truth, predicted, beta)
    if per_label:
        hits, n_true, n_predicted = metrics.counts(truth, predicted, axis=0)
        columns = {"true": n_true, "predicted": n_predicted, "hits": hits}
        rates = metrics.rates(hits, n_true, n_predicted, beta)
        facts["per_label"] = [
            {"label": name} | {key: values[at].item() for key, values in (columns | rates).items()}
            for at, name in enumerate(names)
            if n_true[at] + n_predicted[at]
        ]
    (print_json if as_json else _print_tables)(facts)


def _print_tables(facts: dict[str, Any]) -> None:
    titles = {"precision": "precision", "recall": "recall", "f1": "F1"}
    if facts["beta"] != 1:
        titles["f_beta"] = f"F{facts['beta']:g}"
    rows = [["", *titles.values()]]
    for average in ("instance", "micro", "macro"):
        rows.append([average, *(f"{facts[f'{average}_{key}']:.4f}" for key in titles)])
    print_table(rows)
    click.echo(
        f"\nsubset accuracy {facts['subset_accuracy']:.4f}, "
        f"Hamming loss {facts['hamming_loss']:.4f}; "
        f"{facts['rows']:,} rows, {facts['labels']:,} labels"
    )
    if "per_label" in facts:
        counts = ("label", "true", "predicted", "hits")
        rows = [[*counts, *titles.values()]]
        for label in facts["per_label"]:
            rows.append([in_words(label[k]) for k in counts] + [f"{label[k]:.4f}" for k in titles])
        click.echo()
        print_table(rows)
