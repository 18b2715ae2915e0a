"""Results as text."""

import json
from collections.abc import Sequence
from typing import Any

import click

from mlf.core.plain import plain


def print_json(facts: dict[str, Any]) -> None:
    """Print strict JSON, which has no infinity."""
    click.echo(json.dumps(plain(facts), indent=2, ensure_ascii=False))


def in_words(value: object) -> str:
    """Return a value on one line, a long list cut short."""
    value = plain(value)
    if isinstance(value, dict):
        parts = (
            (k, f"[{in_words(v)}]" if isinstance(v, list | dict) else in_words(v))
            for k, v in value.items()
        )
        return ", ".join(f"{key} {words}" for key, words in parts)
    if isinstance(value, list):
        more = f", ... ({len(value):,} in all)" if len(value) > 8 else ""
        return ", ".join(map(in_words, value[:8])) + more
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, str):
        return value if value.isprintable() else repr(value)
    return f"{value:,}" if type(value) is int else str(value).lower()


def print_table(rows: Sequence[Sequence[str]], *, left: int = 1) -> None:
    """Print aligned columns: the first `left` of them flush left, the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        line = "  ".join(c.ljust(w) if at < left else c.rjust(w) for at, (c, w) in cells)
        click.echo(line.rstrip())
