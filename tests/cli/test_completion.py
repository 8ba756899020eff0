"""Shell completion, by the lines that the docs give."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from bayplan.cli.commands import bayplan

PAGE = Path(__file__).parents[2] / "docs/commands/options.md"
PROGRAMS = {"bayplan": "_BAYPLAN_COMPLETE", "kubectl-bayplan": "_KUBECTL_BAYPLAN_COMPLETE"}
# What each shell does on Tab. zsh's own functions work only in its line editor, so they print here.
ASK = {
    "bash": "{setup}; COMP_WORDS=({program} drain --ign); COMP_CWORD=2;"
    " $(complete -p {program} | grep -o '_[a-z_]*_completion') {program}; echo $COMPREPLY",
    "zsh": "compdef() {{ completer=$1 }}; _describe() {{ print -l -- ${{(P)3}} }}; {setup};"
    " words=({program} drain --ign); CURRENT=3; $completer",
    "fish": "{setup}; complete -C '{program} drain --ign'",
}


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("shell", ASK)
def test_the_documented_line_works_in_its_shell(shell, program, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    line = re.search(rf"`([^`]*={shell}_source[^`]*)`", PAGE.read_text())[1].replace("\\|", "|")
    setup = line.replace("bayplan", program).replace(PROGRAMS["bayplan"], PROGRAMS[program])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [shell, "-c", ASK[shell].format(setup=setup, program=program)],
        env={"PATH": path, "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith("--ignore-daemonsets"), done.stderr


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("dr", "plain,drain"),
        ("plan -o j", "plain,json"),
        ("plan -c x", "file,x"),
        ("plan -k x", "file,x"),
        ("size --chart x", "file,x"),
        ("drain --values x", "file,x"),
        ("fail --prune-s", "plain,--prune-selector"),
        ("plan --kubelet-config x", "file,x"),
        ("plan stray --stri", "plain,--strict"),
        ("drain --force=true --ign", "plain,--ignore-daemonsets"),
    ],
)
def test_what_is_offered(line, offered):
    asked = {"COMP_WORDS": f"bayplan {line}", "COMP_CWORD": str(len(line.split()))}
    result = CliRunner().invoke(bayplan, env=asked | {"_BAYPLAN_COMPLETE": "bash_complete"})
    assert result.stdout.split() == [offered]
