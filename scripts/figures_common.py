"""What the modules that make the tables of docs/results.md share."""


def markdown_table(header, rows):
    """Return a table whose columns after the first are aligned right."""
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (header, rule, *rows))
