"""Tables as Markdown, LaTeX, CSV and HTML. In each, a user's names stay plain text."""

import base64
import csv
import html
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from mlf.reports.entries import Entry, Table
from mlf.system.files import as_spreadsheet_text

_LATEX = {mark: "\\" + mark for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\ or \midrule, [ and * would be read as arguments
    "*": "{*}",
    "±": r"$\pm$",
    "–": "--",
}
_MATH = (  # pdfLaTeX stops at these as they are
    "αalpha βbeta γgamma δdelta εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi "
    "ρrho σsigma τtau υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma "
    "ΦPhi ΨPsi ΩOmega ℓell ≤leq ≥geq ≠neq ≈approx ∞infty ★star"
)
_LATEX |= {each[0]: f"$\\{each[1:]}$" for each in _MATH.split()} | {"−": "$-$"}
_CSV_HEADER = (
    *("experiment", "dataset", "method", "measure", "mean", "std", "runs", "planned_runs"),
    *("published", "published_std", "difference_from_published", "best_in_row", "best_in_dataset"),
    *("reference", "interval_low", "interval_high", "outdated"),
)


@dataclass(frozen=True)
class Section:
    """One experiment: its tables, the main one first, and its plots as captions and SVG."""

    name: str
    tables: list[Table]
    plots: list[tuple[str, bytes]]


def markdown(sections: Sequence[Section]) -> str:
    """Return GitHub-flavoured Markdown."""

    def text(words: str) -> str:
        return re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", html.escape(_line(words), quote=False))

    def figure(entry: Entry) -> str:
        ours = f"**{entry.ours()}**" if _is_bold(entry) else entry.ours()
        remark = f" ({text(entry.remark())})" if entry.remark() else ""
        return ours + (" ★" if entry.best_in_dataset else "") + remark

    blocks = []
    for section in sections:
        for number, table in enumerate(section.tables):
            rule = ["---"] * _n_names(table) + ["---:"] * (len(table.header) - _n_names(table))
            rows = [[*map(text, names), *map(figure, entries)] for names, entries in table.rows]
            lines = [f"| {' | '.join(r)} |" for r in (list(map(text, table.header)), rule, *rows)]
            heading = f"{'###' if number else '##'} {text(table.title)}"
            blocks += [heading, "\n".join(lines), "\n".join(f"- {text(n)}" for n in table.notes)]
    return "\n\n".join(blocks) + "\n"


def latex(sections: Sequence[Section]) -> str:
    """Return table environments to put into a document."""

    def text(words: str) -> str:
        return "".join(_LATEX.get(mark, mark) for mark in _line(words))

    def number(words: str) -> str:
        return text(words).replace("-", "$-$") if "–" not in words else text(words)

    def figure(entry: Entry) -> str:
        ours = rf"\textbf{{{number(entry.ours())}}}" if _is_bold(entry) else number(entry.ours())
        ours += r"$^\star$" if entry.best_in_dataset else ""
        if not entry.remark():
            return ours
        stacked = rf"{ours}\\[-0.6ex]{{\scriptsize {number(entry.remark())}}}"
        return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}"

    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    labels: list[str] = []
    for name, table in ((section.name, table) for section in sections for table in section.tables):
        labels.append(label := re.sub("[^A-Za-z0-9]+", "-", f"{name} {table.key}").strip("-"))
        label += f":{labels.count(label)}" if labels.count(label) > 1 else ""
        columns = "l" * _n_names(table) + "r" * (len(table.header) - _n_names(table))
        lines += ["", r"\begin{table}[htbp]", r"\centering", rf"\caption{{{text(table.title)}}}"]
        lines += [rf"\label{{tab:{label}}}"]
        lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
        lines.append(" & ".join(map(text, table.header)) + r" \\")
        for at, (names, entries) in enumerate(table.rows):
            lines += [r"\midrule"] if _starts_group(table, at) else []
            lines.append(" & ".join([*map(text, names), *map(figure, entries)]) + r" \\")
        lines += [r"\bottomrule", r"\end{tabular}}", r"\par\smallskip\raggedright\footnotesize"]
        lines += [*(text(note) + r"\par" for note in table.notes), r"\end{table}"]
    return "\n".join(lines) + "\n"


def tidy_csv(sections: Sequence[Section]) -> str:
    """Return one line for each figure."""

    def number(value: float | None) -> str:
        return "" if value is None else f"{round(value, 6):z.12g}"

    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(_CSV_HEADER)
    for section in sections:
        for e in (entry for table in section.tables for entry in table.entries()):
            if e.planned or e.mean is not None:
                names = (section.name, e.dataset, e.method, e.measure, e.reference)
                *place, reference = (as_spreadsheet_text(_line(name)) for name in names)
                ours = (number(e.mean), number(e.std), e.runs or "", e.planned or "")
                paper = (e.published, e.published_std, number(e.difference))
                best = (int(e.best_in_row), int(e.best_in_dataset))
                interval = map(number, e.interval or (None, None))
                writer.writerow(
                    [*place, *ours, *paper, *best, reference, *interval, int(e.outdated)]
                )
    return out.getvalue()


def page(sections: Sequence[Section]) -> str:
    """Return one HTML page that loads nothing else."""
    text = html.escape

    def figure(entry: Entry) -> str:
        ours = text(entry.ours()).replace("-", "−")
        ours = f"<b>{ours}</b>" if _is_bold(entry) else ours
        ours += " ★" if entry.best_in_dataset else ""
        remark = text(entry.remark()).replace("-", "−")
        kind = "none" if entry.mean is None else "best" if entry.best_in_dataset else ""
        opening = f'<td class="{kind}">' if kind else "<td>"
        return f"{opening}{ours}{f'<small>{remark}</small>' if remark else ''}</td>"

    titles = [text(section.tables[0].title) for section in sections]
    title = titles[0] if len(titles) == 1 else "mlf results"
    lines = page_head(title)
    if len(titles) > 1:
        links = (f'<li><a href="#table-{at}">{each}</a></li>' for at, each in enumerate(titles, 1))
        lines += [f"<h1>{title}</h1>", "<nav><ul>", *links, "</ul></nav>"]
    for place, section in enumerate(sections, 1):
        lines.append(f'<section id="table-{place}">')
        for number, table in enumerate(section.tables):
            tag = "h3" if number else "h2"
            head = "".join(
                f'<th scope="col" class="{"name" if at < _n_names(table) else "figure"}">'
                f"{text(name)}</th>"
                for at, name in enumerate(table.header)
            )
            lines += [f"<{tag}>{text(table.title)}</{tag}>", '<div class="scroll"><table>']
            lines.append(f"<thead><tr>{head}</tr></thead><tbody>")
            for at, (names, entries) in enumerate(table.rows):
                cells = [f'<th scope="row">{text(name)}</th>' for name in names]
                opening = '<tr class="group">' if _starts_group(table, at) else "<tr>"
                lines.append(f"{opening}{''.join([*cells, *map(figure, entries)])}</tr>")
            lines += ["</tbody></table></div>", '<ul class="notes">']
            lines += [*(f"<li>{text(note)}</li>" for note in table.notes), "</ul>"]
        lines += [*(html_figure(*plot) for plot in section.plots), "</section>"]
    return "\n".join([*lines, "</html>"]) + "\n"


def page_head(title: str, *more: str) -> list[str]:
    """Return the lines that start an HTML page. The title is HTML."""
    style = (files("mlf.reports") / "report.css").read_text("utf-8")
    return [
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
        *more,
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title>\n<style>\n{style}</style>",
    ]


def html_figure(caption: str, svg: bytes) -> str:
    text, source = html.escape(caption), base64.b64encode(svg).decode()
    image = f'<img alt="{text}" src="data:image/svg+xml;base64,{source}">'
    return f"<figure>{image}\n<figcaption>{text}</figcaption></figure>"


def _line(words: str) -> str:
    return " ".join("".join(mark if mark.isprintable() else " " for mark in words).split())


def _is_bold(entry: Entry) -> bool:
    return entry.best_in_row or entry.best_in_dataset


def _n_names(table: Table) -> int:
    return len(table.rows[0][0]) if table.rows else 1


def _starts_group(table: Table, at: int) -> bool:
    """Tell the first row, and the first of each data set if rows are grouped by them."""
    return at == 0 or table.rows[at][0][:-1] != table.rows[at - 1][0][:-1]
