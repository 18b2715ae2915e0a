import base64
import csv
import io
import re
import shutil
import statistics
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

FORMATS = ("markdown", "latex", "csv", "html")


@pytest.fixture
def report(mlf_cli, config):
    """Edit the config, run it, and return the report."""

    def call(form, *edits, more=""):
        text = config.read_text()
        for old, new in edits:
            text = text.replace(old, new)
        config.write_text(text + more)
        mlf_cli("run", config, "-o", "out", "--jobs", 1)
        return mlf_cli("report", "out", "--format", form).out

    return call


def figures(text, measure="instance_f1"):
    rows = csv.DictReader(io.StringIO(text))
    return {(row["dataset"], row["method"]): row for row in rows if row["measure"] == measure}


def test_figures_are_the_cells_mean_and_deviation(report, stored):
    found = figures(report("csv", ("cost: 1, seeds: 0", "cost: 1, holdout: 0.6, seeds: [0, 1, 2]")))
    cells = [cell for cell in stored("out").values() if cell["settings"]["model"] == "microf"]
    scores = [100 * cell["scores"]["instance_f1"] for cell in cells]
    assert float(found["notes", "micro"]["mean"]) == pytest.approx(statistics.mean(scores))
    assert float(found["notes", "micro"]["std"]) == pytest.approx(np.std(scores, ddof=1))
    assert np.std(scores) > 0
    best = max(round(float(row["mean"]), 1) for row in found.values())
    for row in found.values():
        assert row["best_in_dataset"] == str(int(round(float(row["mean"]), 1) == best))


def test_a_published_figure_gets_a_difference_only_on_comparable_data(report):
    other = "{name: other, published: bibtex, comparable: no, train: train.csv, test: test.csv}"
    edits = [("test.csv}", f"test.csv, published: bibtex}}, {other}"), ("BR gfm", "BR LSCG")]
    found = figures(report("csv", *edits, more="table: {published: wang-2}"))
    ours, unlike = found["notes", "BR LSCG"], found["other", "BR LSCG"]
    assert ours["published"] == unlike["published"] == "48.1"
    gap = round(float(ours["mean"]), 1) - 48.1
    assert float(ours["difference_from_published"]) == pytest.approx(gap)
    assert unlike["difference_from_published"] == found["notes", "micro"]["published"] == ""


def test_missing_cells_show_as_missing(mlf_cli, config):
    text = config.read_text().replace("BR gfm", "BR LSCG").replace("notes", "bibtex")
    config.write_text(text + "table: {published: wang-2}")
    mlf_cli("run", config, "-o", "out", "--method", "BR mode", "--seed", 1)
    table = mlf_cli("report", "out").out
    assert "| BR LSCG | missing (paper 48.1) |" in table and "(1 of 2 runs)" in table
    shutil.rmtree("out/cells")
    for form in FORMATS:
        text = mlf_cli("report", "out", "--format", form).out
        means = [row["mean"] for row in figures(text).values()] if form == "csv" else None
        assert means == [""] * 3 if means else text.count("missing") == 3


def test_columns_mark_the_best_of_each_row(report):
    more = "  weak mode: {strength: 9, l1_ratio: 1, decode: mode}\n"
    more += "  weak gfm: {strength: 9, l1_ratio: 1}\ntable: {columns: [mode, gfm]}"
    table = report("markdown", ("  micro", "#"), more=more)
    assert "| Data set | Model | mode | gfm |" in table
    strong, weak = (re.search(rf"\| notes \| {m} \|.*", table)[0] for m in ("BR", "weak"))
    assert "**" in weak and "★" not in weak and "★" in strong


def test_sizes_are_shares_of_the_first_column(report, stored):
    methods = "methods:\n  BR a: {strength: 0.01, l1_ratio: 0, seed: 0}\n"
    methods += (
        "  BR b: {strength: 0.02, l1_ratio: 1, seed: 0}\ntable: {show: sizes, columns: [a, b]}"
    )
    text = report("csv", ("methods:", "#"), ("  BR", "#"), ("  micro", "#"), more=methods)
    small, large = sorted(cell["size"]["features"] for cell in stored("out").values())
    share = figures(text, "features_share")["notes", "BR b"]["mean"]
    assert small < large and float(share) == pytest.approx(100 * small / large)


def test_the_table_of_data_sets_has_the_papers_counts(mlf_cli, datasets):
    Path("d.yaml").write_text("datasets: bibtex\ntable: {show: datasets, published: wang-1}")
    mlf_cli("run", "d.yaml")
    rows = list(csv.DictReader(io.StringIO(mlf_cli("report", "runs/d", "--format", "csv").out)))
    assert [row["difference_from_published"] for row in rows] == ["0"] * 6


def test_latex_spells_out_the_signs_that_pdflatex_lacks(report):
    text = report("latex", ("micro:", "'λ ≤ −1':"))
    assert text.isascii() and r"$\lambda$ $\leq$ $-$1 &" in text


def test_names_stay_text(report):
    name = r"=_a&b|<i>$\x$"
    edits = [("micro:", f"'{name}':"), ("BR mode", "'_[x]'"), ("notes", "'@n<b>'")]
    assert ("'@n<b>", "'" + name) in figures(report("csv", *edits))
    assert r"| =\_a&amp;b\|&lt;i&gt;\$\\x\$ |" in report("markdown")
    latex = r"=\_a\&b\textbar{}\textless{}i\textgreater{}\$\textbackslash{}x\$ &"
    assert latex in report("latex")
    page = report("html")
    assert "<i>" not in page and "@n<b>" not in page and "=_a&amp;b|&lt;i&gt;" in page
    assert all(link.startswith("data:") for link in re.findall('(?:src|href)="([^"]*)', page))
    images = [base64.b64decode(image) for image in re.findall('base64,([^"]*)', page)]
    assert len(images) == 4
    assert {name, "_[x]"} <= set(ElementTree.fromstring(images[-1]).itertext())


def test_reports_need_only_the_cells_and_repeat_byte_for_byte(report, mlf_cli):
    first = {form: report(form) for form in FORMATS}
    Path("train.csv").unlink()
    Path("out").rename("moved")
    for form, suffix in zip(FORMATS, ("md", "tex", "csv", "html"), strict=True):
        mlf_cli("report", "moved/trial.plan", "-o", f"t.{suffix}")
        assert Path(f"t.{suffix}").read_text("utf-8") == first[form]
    mlf_cli("report", "moved", "--format", "latex", "--plots", "figures")
    kinds = ["reliability", "size", "time", "trace"]
    assert sorted(f.name for f in Path("figures").iterdir()) == [f"trial-{k}.pdf" for k in kinds]


def test_folders_of_shards_make_one_table(report, mlf_cli, config):
    whole = report("csv")
    for number in (1, 2):
        mlf_cli("run", config, "-o", f"part{number}", "--shard", f"{number}/2", "--jobs", 1)
    assert mlf_cli("report", "part1", "part2", "--format", "csv").out == whole


def test_what_is_no_run_is_refused(mlf_cli, config):
    assert "no such run" in mlf_cli("report", "absent", status=2).err
    assert "no .plan" in mlf_cli("report", ".", status=2).err
    assert "not a plan" in mlf_cli("report", config, status=2).err
    assert "ends in .md" in mlf_cli("report", ".", "-o", config, status=2).err


def test_several_measures_come_from_the_same_cells(report, stored):
    found = report("csv", more="table: {measure: [macro_f1, hamming_loss]}")
    (cell,) = (cell for cell in stored("out").values() if cell["settings"]["model"] == "microf")
    for measure in ("macro_f1", "hamming_loss"):
        mean = float(figures(found, measure)["notes", "micro"]["mean"])
        assert mean == pytest.approx(100 * cell["scores"][measure])
        gaps = figures(found, f"{measure}_difference").values()
        assert sum(row["interval_low"] != "" for row in gaps) == 2
    labels = re.findall(r"\\caption{.*}\n\\label{(.*)}", report("latex"))
    assert labels[:3] == ["tab:trial", "tab:trial-hamming-loss", "tab:trial-macro-f1-differences"]
    assert len(set(labels)) == len(labels) == 6


def test_the_published_figures_can_be_left_out(report, mlf_cli):
    more = "table: {published: wang-2, published_as: {BR gfm: BR LSCG}}"
    assert "paper 48.1" in report("latex", ("notes", "bibtex"), more=more)
    assert "paper" not in mlf_cli("report", "out", "--format", "latex", "--no-published").out
