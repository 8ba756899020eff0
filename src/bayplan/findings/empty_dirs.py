"""Which of a pod's emptyDir volumes may hold data that matters. Most hold sockets, caches or settings."""

from __future__ import annotations

import re

from bayplan.apiserver.whole_pods import whole_spec
from bayplan.objects.pods import Pod

# Words of a volume's name or path. Those for scratch space outweigh those for data.
_SCRATCH = frozenset({
    "bin", "buffer", "cache", "caches", "cert", "certs", "conf", "config", "etc", "log", "logs", "pid",
    "plugin", "plugins", "proxy", "run", "scratch", "secret", "secrets", "shm", "sock", "socket", "sockets",
    "temp", "tls", "tmp", "tmpfs", "token",
})  # fmt: skip
_DATA = frozenset({
    "backup", "backups", "checkpoint", "checkpoints", "data", "database", "datadir", "db", "journal",
    "media", "persistence", "pgdata", "queue", "spool", "state", "storage", "store", "tsdb", "upload",
    "uploads", "wal",
})  # fmt: skip
_STATE_FOLDERS = ("/var/lib/", "/srv/")


def holding_data(pod: Pod, *, has_identity: bool) -> list[str]:
    """Their names. `has_identity` for a pod such as a StatefulSet's, whose successor takes its place."""
    on_disk = (each for each in pod.spec.volumes if each.empty_dir and not each.empty_dir.medium)
    names = [each.name for each in on_disk if _words(each.name).isdisjoint(_SCRATCH)]
    if not names:
        return []
    written, mounted = _mounts(pod)
    # A member of a set that has no claim has nowhere else to keep its state.
    is_its_only_store = has_identity and not pod.claim_keys and len(names) == 1
    found = []
    for name in names:
        paths = [path for path in written.get(name, ()) if _words(path).isdisjoint(_SCRATCH)]
        if name in mounted and not paths:
            continue
        says_so = any(not _words(each).isdisjoint(_DATA) for each in (name, *paths))
        is_home = any("home" in _words(each) for each in (name, *paths))
        if (
            says_so
            or any(path.startswith(_STATE_FOLDERS) for path in paths)
            or (is_its_only_store and not is_home)
        ):
            found.append(name)
    return found


def _mounts(pod: Pod) -> tuple[dict[str, list[str]], set[str]]:
    """By volume, the paths at which a lasting container may write; and the volumes that any mounts."""
    spec = whole_spec(pod) or {}
    written: dict[str, list[str]] = {}
    mounted: set[str] = set()
    for field in ("containers", "initContainers"):
        for container in spec.get(field, ()):
            is_lasting = field == "containers" or container.get("restartPolicy") == "Always"
            for mount in container.get("volumeMounts") or ():
                mounted.add(name := str(mount.get("name")))
                if is_lasting and not mount.get("readOnly"):
                    written.setdefault(name, []).append(str(mount.get("mountPath", "")))
    return written, mounted


def _words(text: str) -> set[str]:
    return set(re.findall("[a-z]+", text.lower()))
