import math
import os
import sys

import pytest
from hypothesis import settings

from bayplan.addons import install_kinds

# As every command does, so that no test depends on whether an earlier one has.
install_kinds()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Without -c a command reads the current context, which must never be one of the machine's.
os.environ["KUBECONFIG"] = os.devnull
# The age of a dump is counted up to this, so that no report changes while a test runs, or as the years pass.
os.environ["BAYPLAN_NOW"] = "2026-06-01T00:00:00Z"
# Text in a pipe is wrapped at this width, where it is set.
os.environ.pop("COLUMNS", None)
os.environ.pop("KUBERNETES_SERVICE_HOST", None)
os.environ.pop("KUBERNETES_SERVICE_PORT", None)

if sys.platform == "win32":
    # They need a POSIX shell, terminals, signals, modes of files or devices.
    collect_ignore = [
        *("browser", "real", "rendering", "test_action.py", "test_install.py"),
        *("cli/test_completion.py", "cli/test_overwriting.py", "cli/test_process.py", "cli/test_progress.py"),
        *(
            "engine/test_workers.py",
            "fixes/test_saving.py",
            "live/test_connecting.py",
            "live/test_reaching.py",
        ),
        *("manifests/test_folders.py", "report/test_files.py", "snapshot/test_keys.py"),
    ]


@pytest.fixture
def no_look_ahead(monkeypatch):
    """For a test that counts what the run of a change does."""
    monkeypatch.setattr("bayplan.checking.ahead.touched_by", lambda _run: ([], []))


@pytest.fixture(scope="session", autouse=True)
def no_unasked_processes():
    """The clock decides when runs move to other processes, where a test's counters would not see them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayplan.engine.workers._WORTH_SPREADING_S", math.inf)
        yield
