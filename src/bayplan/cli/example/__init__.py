"""The `example` command, which copies out the files beside this one. docs/tutorial.md uses them."""

from __future__ import annotations

import sys

import click

from bayplan.cli import exit_codes, messages

FILES = ("cluster.yaml", "release.yaml")


@click.command()
@click.argument("target", metavar="FOLDER", type=click.Path(file_okay=False))
def example(target: str) -> None:
    """Write an example cluster and a release to try.

    FOLDER must be new or empty.

    \b
    Examples:
      bayplan example demo
    """
    import shutil
    from pathlib import Path

    from bayplan.errors import InputError

    def refuse(problem: str) -> None:
        messages.error(InputError(problem, mend="Name another folder."))
        sys.exit(exit_codes.BAD_INPUT)

    folder, written = Path(target), []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            refuse(f"{folder} is not empty")
        for name in FILES:
            written.append(folder / name)
            shutil.copyfile(Path(__file__).with_name(name), folder / name)
    except OSError as error:
        for path in written:
            path.unlink(missing_ok=True)
        refuse(f"cannot write to {folder}: {error.strerror}")
    click.echo(f"Wrote {' and '.join(FILES)}. In that folder, try:")
    click.echo("  bayplan plan -c cluster.yaml -f release.yaml")
