"""The command line: it parses arguments, calls the Python function of the same name, and writes the answer.

Standard output has only the answer. The exit code is the verdict's, or 2 for bad input: no other failure may
end in 1, which reads as "blocked". A command imports the engine only when it runs, so that --help is quick.
"""

from __future__ import annotations

import gc
import os
import sys
import traceback

from bayplan.cli import exit_codes
from bayplan.cli.commands import bayplan
from bayplan.cli.messages import lossy_stderr

__all__ = ["main"]


def main() -> None:
    # NumPy would start a thread for each core, for linear algebra that is never used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Nearly all objects live to the end, so frequent collections only cost time.
    gc.set_threshold(200_000, 20, 100)
    sys.stderr = lossy_stderr()
    try:
        # On Windows click would expand `*`, `~`, `$` and `%` in every argument, such as a patch or a --set.
        bayplan(windows_expand_args=False)
    except Exception:
        # Python's own exit code, 1, would read as "blocked".
        traceback.print_exc()
        print("This is a bug in bayplan, and no verdict on your change.", file=sys.stderr)
        sys.exit(exit_codes.BUG)
    finally:
        # Or Python would take a large cluster apart, object by object, before it exits.
        gc.freeze()
