"""`mlf fetch`."""

import logging

import click

from mlf.cli.output import print_table

log = logging.getLogger("mlf")


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--all", "everything", is_flag=True, help="Fetch every known data set.")
@click.option("--list", "listing", is_flag=True, help="List the known data sets.")
def fetch(names: tuple[str, ...], everything: bool, listing: bool) -> None:
    """Download known data sets and check them.

    They go to the folder MLF_HOME, by default in the platform's cache. If MLF_MIRROR names a
    folder or URL, they come from there and not from their public sources.
    """
    if bool(names) + everything + listing != 1:
        raise click.UsageError("Give names, or --all, or --list.")
    from mlf.data.catalogue import fetch as store
    from mlf.data.catalogue.entries import CATALOGUE

    if listing:
        rows = [
            [name, "fetched" if store.is_fetched(name) else "", entry.about, entry.credit]
            for name, entry in CATALOGUE.items()
        ]
        print_table(rows, left=4)
        return
    wanted = [name.partition(":")[0] for name in names] or [*filter(store.has_source, CATALOGUE)]
    if everything and (others := [name for name in CATALOGUE if name not in wanted]):
        log.info("leaving out %s, which this source is not known to have", ", ".join(others))
    for name in wanted:
        store.check_name(name)
    for name in wanted:
        click.echo(f"{name}: {store.fetch(name)}\n  credit: {CATALOGUE[name].credit}")
