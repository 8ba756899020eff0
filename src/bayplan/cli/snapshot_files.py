"""Where a snapshot and its key go."""

from __future__ import annotations

import gzip
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from bayplan.cli.overwriting import refuse_to_overwrite
from bayplan.cli.session import write_out
from bayplan.errors import InputError, Source
from bayplan.manifests.snapshot_header import Snapshot
from bayplan.manifests.snapshot_keys import VARIABLE, Key, key_file, key_in_file, key_in_variable
from bayplan.report.files import identity, stream_identity, write_atomically


class Destination:
    """A file, or standard output for "-". Making one raises InputError for all that can be known to fail.

    No key is ever replaced: one that is beside the file already serves the new snapshot too. So whichever
    write fails, the snapshot that is there has its key.
    """

    def __init__(self, name: str, inputs: Sequence[str]) -> None:
        found = None if name == "-" else identity(name)
        self._name = name
        # Such as /dev/stdout, where standard output is redirected to a file.
        self._is_stdout = name == "-" or (found is not None and found == stream_identity(sys.stdout))
        # Nothing can be saved beside a pipe or a device.
        self._key_file = None if self._is_stdout or found is None else key_file(name)
        self._given = key_in_variable()
        outputs = {
            "a snapshot": None if self._is_stdout else name,
            "its key": None if self._given else self._key_file,
        }
        refuse_to_overwrite(outputs.items(), inputs)
        self._beside = key_in_file(self._key_file) if self._key_file and not self._given else None
        # For a new snapshot. One that is cleaned again keeps its own.
        self.key = self._given or self._beside or Key.new()

    def save(self, content: bytes, header: Snapshot) -> str:
        """Write the snapshot, and its key where that is kept. Returns a warning about the key, or nothing."""
        key = None if header.keyless else header.key
        if self._name.lower().endswith(".gz"):
            content = gzip.compress(content, 6, mtime=0)
        if self._key_file and key and key != self._given:
            self._save_both(self._key_file, key, header, content)
            return ""
        if self._is_stdout:
            write_out([content])
        else:
            write_atomically(self._name, content, private=True)
        if self._key_file and _misleads(self._key_file, header):
            return f"{self._key_file} is not the key of this snapshot, and is left as it was"
        if key == self.key and not self._given:
            return (
                "this snapshot's key is thrown away, so no change can be compared with its digested values."
                f" To keep a key, name a file, or set {VARIABLE}."
            )
        return ""

    def _save_both(self, name: str, key: Key, header: Snapshot, content: bytes) -> None:
        was_there = os.path.lexists(name)
        if _misleads(name, header):
            problem = "it holds another key than that of the snapshot which is cleaned again"
            raise InputError(problem, Source(name), "Name another file, or move this key away.")
        write_atomically(name, key.file_content(), private=True)
        try:
            write_atomically(self._name, content, private=True)
        except InputError:
            # It would pass for the key of an older snapshot that is still there.
            if not was_there:
                with suppress(OSError):
                    os.remove(name)
            raise


def _misleads(name: str, header: Snapshot) -> bool:
    """Whether there is such a file, and it holds something other than this snapshot's key."""
    try:
        key = key_in_file(name)
    except InputError:
        return True
    return key is not None and key.check(header.nonce) != header.key_check
