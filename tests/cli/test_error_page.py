import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

HOSTILE = "</td><script>alert(1)</script>"


class Page(HTMLParser):
    """`sections` has the text of each label's section, by the link to it."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.rows, self.sections, self.names = set(), [], [], {}, []
        self.open = {}
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.open[tag] = attributes = dict(attributes)
        self.links += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "tr":
            self.rows.append([])
        if tag == "td":
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self.open.pop(tag, None)

    def handle_data(self, data):
        if "td" in self.open:
            self.rows[-1][-1] += data
        if "text" in self.open:
            self.names.append(data)
        if "section" in self.open:
            link = "#" + self.open["section"]["id"]
            self.sections[link] = self.sections.get(link, "") + data.replace("\xa0", " ")


def write(name, rows):
    Path(name).write_text("\n".join(map(json.dumps, rows)))


def test_a_label_leads_to_its_rows_and_text_stays_text(mlf_cli):
    truth = [("fine", ["a"]), (HOSTILE, ["<i>"]), ("again", ["<i>", "a"])]
    more = {"scores": {"a": 0.8, "<i>": 0.3, "c": 0.6}, "explain": {"c": [["<u>", 1.5]]}}
    write("t.jsonl", [{"text": t, "labels": y, "shop": "<s>"} for t, y in truth])
    write("p.jsonl", [{"labels": own, **more} for own in (["a"], ["c"], ["a", "c"])])
    out = mlf_cli("evaluate", "p.jsonl", "t.jsonl", "--report", "r.html").out
    page = Page("r.html")
    assert "never predicted: 1" in out and not page.tags & {"script", "i", "u", "s"}
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert [row[0] for row in page.rows[1:4]] == ["<i>", "c", "a"]
    assert ["<i>", "c", "2", "2"] in page.rows and {"<i>", "a"} <= set(page.names)
    missed, wrong = (page.sections[link] for link in page.links[:2])
    assert "Missed in 2 rows" in missed and HOSTILE in missed and "<i> (0.30)" in missed
    assert "Wrong in 2 rows" in wrong and "c: <u> (1.5)" in wrong and "shop: <s>" in wrong


def test_every_label_with_errors_has_rows_and_its_true_cost(mlf_cli):
    rng = np.random.default_rng(0)
    truth = rng.random((300, 30)) < np.geomspace(0.5, 0.01, 30)
    predicted = truth ^ (rng.random(truth.shape) < truth.mean(axis=0) / 2)
    names = np.array([f"l{label}" for label in range(30)])
    write("t.jsonl", [{"text": f"t{r}", "labels": [*names[y]]} for r, y in enumerate(truth)])
    write("p.jsonl", [{"labels": [*names[y]]} for y in predicted])
    mlf_cli("evaluate", "p.jsonl", "t.jsonl", "--report", "r.html")
    page = Page("r.html")

    def f1(guesses):
        return f1_score(truth, guesses, average="samples", zero_division=1)

    costs = {row[0]: float(row[2]) for row in page.rows if len(row) == 8}
    assert list(costs.values()) == sorted(costs.values(), reverse=True)
    for name in names:
        gain = f1(np.where(names == name, truth, predicted)) - f1(predicted)
        assert costs[name] == pytest.approx(gain, abs=0.0006)
    assert len(page.sections) == (truth != predicted).any(axis=0).sum()
    assert all("Row " in section for section in page.sections.values())
    n_missed = (truth & ~predicted)[:, 0].sum()
    assert f"Missed in {n_missed} rows, of which 20 are shown" in page.sections["#label-0"]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "xlsx", "parquet"])
def test_reasons_and_columns_come_from_any_format(mlf_cli, suffix):
    pytest.importorskip({"xlsx": "openpyxl", "parquet": "pyarrow"}.get(suffix, "json"))
    model = Path(__file__).parents[1] / "store/released/v3/mixed.mlf"
    rows = "text,weight,colour,length,shop,labels\ntrout hook,1.5,red,2,north,rain\n"
    Path("t.csv").write_text(rows)
    mlf_cli("predict", model, "t.csv", "--explain", "--scores", "-o", f"p.{suffix}")
    mlf_cli("evaluate", f"p.{suffix}", "t.csv", "--report", "r.html")
    for section in Page("r.html").sections.values():
        assert "Why fish: " in section and "weight: 1.5; colour: red" in section
