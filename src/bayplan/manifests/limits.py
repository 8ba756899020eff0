"""How much input is read. docs/input/files.md states these figures."""

from __future__ import annotations

from bayplan.errors import InputError, Source

MIB = 2**20
GIB = 2**30

MAX_REPLICAS = 1_000_000
MAX_OBJECTS = 2_000_000
MAX_FILE_BYTES = 16 * GIB
MAX_UNPACKED_BYTES = 4 * GIB
MAX_OBJECT_BYTES = 32 * MIB
MAX_DEPTH = 128
# Deflate peaks near 1,030 to one. Dumps stay far below that.
MAX_GZIP_RATIO = 200
MAX_ALIAS_RATIO = 20


def too_deep(source: Source | None) -> InputError:
    return InputError(
        f"values are nested more than {MAX_DEPTH} levels deep", source, "Look for brackets that never close."
    )


def too_large(source: Source | None) -> InputError:
    return InputError(
        f"one object takes more than {MAX_OBJECT_BYTES // MIB} MiB, far more than a cluster would store",
        source,
        "Leave it out, or look for a quote or bracket that never closes.",
    )
