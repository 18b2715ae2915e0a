"""`mlf evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from mlf.cli.inspect import is_model
from mlf.cli.options import beta_option, flag, json_option, read_options, skip_option
from mlf.cli.output import in_words, print_json, print_table
from mlf.config.options import PARTIAL, TAXONOMY, reading
from mlf.errors import InputError
from mlf.system.files import as_file, check_output, is_stdout

_RANKING_LINES = (
    {
        "ranking_loss": "ranking loss",
        "one_error": "one-error",
        "coverage": "coverage",
        "average_precision": "average precision",
    },
    {"micro_auc": "micro-AUC", "macro_auc": "macro-AUC", "macro_ap": "macro-AP"},
)


@click.command()
@click.argument("predictions")
@click.argument("data")
@click.option(
    "--train", metavar="DATA", help="The training rows, for PSP@k, unseen labels and repeats."
)
@click.option("--report", metavar="FILE.html", help="Write a page that shows what goes wrong.")
@beta_option
@click.option("--per-label", is_flag=True, help="Add each label's counts and measures.")
@skip_option
@flag(PARTIAL)
@flag(TAXONOMY)
@json_option
@read_options
def evaluate(
    predictions: str,
    data: str,
    train: str | None,
    report: str | None,
    beta: float | None,
    per_label: bool,
    skip_unknown: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Score predictions against the true labels.

    Rows are matched by their order, and labels by their names. Predictions with scores also get
    the measures of rankings.
    """
    if skip_unknown and options["partial"]:
        raise InputError("--partial scores the rows that --skip-unknown leaves out; keep one")
    if report is not None:
        if is_stdout(report):
            raise InputError("--report needs a file, since stdout gets the measures")
        check_output(report, predictions, data, train, options["label_names"], options["taxonomy"])
    refuse_models([predictions])
    if report is not None:  # the page reads both a second time
        files = click.get_current_context().with_resource
        predictions, data = files(as_file(predictions)), files(as_file(data))
    from mlf.data.taxonomy import Taxonomy
    from mlf.reports import evaluation

    taxonomy = options["taxonomy"] and Taxonomy.of(options["taxonomy"])
    matched = evaluation.Matched.read(
        [predictions], data, reading(options), skip_unknown, bool(report or train)
    )
    trained = None
    if train is not None:
        trained = matched.read_training(train, reading(options))
    facts = evaluation.evaluate(matched, beta or 1.0, trained)
    if taxonomy:
        facts = evaluation.hierarchical(matched, taxonomy, facts)
    if trained is not None:
        facts |= evaluation.without_repeats(matched, trained, reading(options), beta or 1.0)
    if skip_unknown or options["partial"]:
        facts["skipped_rows"] = matched.n_skipped
    if per_label:
        facts["per_label"] = evaluation.per_label(matched, beta or 1.0)
    if report is not None:
        from mlf.reports.error_page import write_page

        write_page(report, matched, facts, trained, taxonomy)
    (print_json if as_json else _print_tables)(facts)


def refuse_models(predictions: Sequence[str]) -> None:
    for path in filter(is_model, map(Path, predictions)):
        advice = f"predict first: mlf predict {path} DATA -o PREDICTIONS"
        raise InputError(f"this is a model, not its predictions; {advice}", path)


def _figure(facts: dict[str, Any], key: str) -> str:
    """Return a measure, with its interval if it has one."""
    if key not in facts["intervals"]:
        return f"{facts[key]:.4f}"
    low, high = facts["intervals"][key]
    return f"{facts[key]:.4f} ({low:.3f} to {high:.3f})"


def _print_tables(facts: dict[str, Any]) -> None:
    titles = {"precision": "precision", "recall": "recall", "f1": "F1 (95% interval)"}
    if facts["beta"] != 1:
        titles["f_beta"] = f"F{facts['beta']:g} (95% interval)"
    rows = [["", *titles.values()]]
    for average in ("instance", "micro", "macro"):
        rows.append([average, *(_figure(facts, f"{average}_{key}") for key in titles)])
    print_table(rows)
    click.echo(
        f"\nsubset accuracy {facts['subset_accuracy']:.4f}, "
        f"Hamming loss {facts['hamming_loss']:.4f}; "
        f"{facts['rows']:,} rows, {facts['labels']:,} labels"
    )
    click.echo(f"true labels that were never predicted: {facts['unpredicted_labels']:,}")
    if "unseen_labels" in facts:
        click.echo(f"true labels that no training row has: {facts['unseen_labels']:,}")
    if "violations" in facts:
        broken = f"rows whose prediction breaks a rule: {facts['violations']:,}"
        click.echo(f"hierarchical F1 {_figure(facts, 'hierarchical_f1')}; {broken}")
    if facts.get("repeated_rows"):
        click.echo(f"rows that repeat a training row, or nearly so: {facts['repeated_rows']:,}")
        if others := facts["without_repeats"]:
            scores = (f"{k} {_figure(others, f'{k}_f1')}" for k in ("instance", "micro", "macro"))
            click.echo(f"F1 without them: {', '.join(scores)}")
    if "precision_at_1" in facts:
        _print_ranking(facts)
    if "per_label" in facts:
        counts = ("label", "true", "predicted", "hits")
        rows = [[*counts, *titles.values()]]
        for label in facts["per_label"]:
            rows.append([in_words(label[k]) for k in counts] + [_figure(label, k) for k in titles])
        click.echo()
        print_table(rows)


def _print_ranking(facts: dict[str, Any]) -> None:
    from mlf.measures.ranking import KS

    rows = [["", *(f"@{k}" for k in KS)]]
    for key, title in (("precision", "P"), ("ndcg", "nDCG"), ("psp", "PSP")):
        if f"{key}_at_1" in facts:
            rows.append([title, *(f"{facts[f'{key}_at_{k}']:.4f}" for k in KS)])
    click.echo()
    print_table(rows)
    click.echo()
    for titles in _RANKING_LINES:
        if parts := [f"{title} {facts[key]:.4f}" for key, title in titles.items() if key in facts]:
            click.echo(", ".join(parts))
