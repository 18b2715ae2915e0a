"""Write each command's help and options into its block of docs/commands.md."""

import argparse
import inspect
from pathlib import Path

import click

from mlf.cli.main import COMMANDS, cli
from mlf.config import options

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
# Options that are listed once: the command to take them from, and their names.
SHARED = {
    "reading": ("train-br", [each.name for each in options.READING]),
    "training": ("train-br", ["output", "config", *(each.name for each in options.TRAINING)]),
    "row": ("train-br", [each.name for each in (*options.ROWS, options.TAXONOMY)]),
    "feature": ("train-br", [each.name for each in options.FEATURES]),
    "model": ("train-br", [each.name for each in options.PROBABILISTIC]),
    "prediction": ("predict", ["output", "scores", "explain", "with_input", "keep_going", "jobs"]),
}


def context_of(name):
    return click.Context(cli.get_command(click.Context(cli), name), info_name=f"mlf {name}")


def option_lines(context):
    """Return a line of Markdown for each option, by its name."""
    own = (each for each in context.command.params if isinstance(each, click.Option))
    records = {option.name: option.get_help_record(context) for option in own}
    return {
        name: f"- `{flags}`: {' '.join(text.replace('*', '`*`').split())}"
        for name, (flags, text) in records.items()
    }


def blocks():
    """Return the Markdown of each group of shared options, and of each command."""
    shared = {}
    for group, (command, names) in SHARED.items():
        lines = option_lines(context_of(command))
        shared[group] = [lines[name] for name in names]
    found = {group: "\n".join(lines) for group, lines in shared.items()}
    for name in COMMANDS:
        context = context_of(name)
        lines = list(option_lines(context).values())
        groups = [group for group, own in shared.items() if set(own) <= set(lines)]
        lines = [line for line in lines if not any(line in shared[group] for group in groups)]
        if groups:
            links = ", ".join(f"[{group}](#{group}-options)" for group in groups)
            lines.append(f"- Shared options: {links}.")
        usage = " ".join([context.info_name, *context.command.collect_usage_pieces(context)])
        about = inspect.cleandoc(context.command.help)
        found[name] = "\n\n".join([f"    {usage}", about, "\n".join(lines)])
    return found


def filled(page):
    for name, text in blocks().items():
        start = f"<!-- options: {name} -->\n"
        before, found, rest = page.partition(start)
        if not found:
            raise SystemExit(f"{PAGE.name} needs a block that starts with {start}")
        page = f"{before}{start}\n{text}\n\n{rest[rest.index('<!-- end -->') :]}"
    return page


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
