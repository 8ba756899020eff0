"""Shows that a change to the code changes no answer, in any format.

    python -m tests.same_answers BEFORE [FOLDER...]    # on the old code
    python -m tests.same_answers AFTER [FOLDER...]     # on the new code
    diff -r BEFORE AFTER

It asks the questions that the docs show and the recorded scenarios. Each FOLDER adds those in every
expect.json or expected.json below it: one object with `args`, or a list of them.
"""

import contextlib
import json
import re
import shlex
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from bayplan.cli.commands import bayplan
from bayplan.report import FORMATS, Style, render
from tests.cli.test_docs import furnished
from tests.real.scenarios import archive
from tests.support.builders import write

ROOT = Path(__file__).parents[1]
SHOWN = re.compile(r"```console\n\$ bayplan ((?:.*\\\n)*.*)\n")


def questions(scratch, folders):
    """Each as a name, the folder to ask it in, and the arguments."""
    shown = furnished(scratch / "docs")
    for page in sorted((ROOT / "README.md", *(ROOT / "docs").rglob("*.md"))):
        for number, line in enumerate(SHOWN.findall(page.read_text())):
            yield f"docs-{page.stem}-{number}", shown, shlex.split(line.replace("\\\n", ""))
    for name, case in archive.load(ROOT / "tests/simulation/scenarios.json.xz").items():
        (folder := scratch / name).mkdir()
        write(folder / "cluster.json", *case["before"])
        write(folder / "change.json", *case["change"])
        yield f"recorded-{name}", folder, [*case["args"], "--seed", "0"]
    for path in (path for folder in folders for path in sorted(folder.rglob("expect*.json"))):
        held = json.loads(path.read_text())
        for number, each in enumerate(held if isinstance(held, list) else [held]):
            if "args" in each:
                name = f"{path.parent.parent.name}-{path.parent.name}-{each.get('name', number)}"
                yield name, path.parent, each["args"]


def record(target, name, folder, args):
    def in_every_format(answer, output, style):
        for form in FORMATS:
            (target / f"{name}.{form}").write_bytes(
                b"".join(render(answer, form, Style(timeline=form == "json")))
            )
        (target / f"{name}.verbose").write_bytes(b"".join(render(answer, "text", Style(verbose=True))))
        return ()

    with contextlib.chdir(folder), mock.patch("bayplan.cli.session.render", in_every_format):
        done = CliRunner().invoke(bayplan, [*args, "--workers", "1"], env={"COLUMNS": "100"})
    crash = "" if isinstance(done.exception, SystemExit | None) else repr(done.exception)
    (target / f"{name}.exit").write_text(f"{done.exit_code}\n{done.output}{crash}")


def main(target, *folders):
    target = Path(target).resolve()
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor() as pool:
        asked = list(questions(Path(scratch), [Path(each).resolve() for each in folders]))
        for future in [pool.submit(record, target, *each) for each in asked]:
            future.result()
    print(f"{len(asked)} questions are recorded in {target}")


if __name__ == "__main__":
    main(*sys.argv[1:])
