"""Writes the reader's role and the documented dump command from the one list of what bayplan reads.

python -m tests.addons.written_from_reads
"""

import re
import textwrap
from pathlib import Path

from bayplan import addons
from bayplan.objects import reads
from bayplan.objects.kinds import is_custom

ROOT = Path(__file__).parents[2]
# An older server lacks these groups or their kinds, and kubectl then fails whole.
NOT_EVERYWHERE = ("resource.k8s.io", "networking.k8s.io")
# These are not always served beside the other kinds of their groups, so each has a row of its own.
APART = {"Provisioner.karpenter.sh": "before 0.33", "DeviceTaintRule.resource.k8s.io": "from 1.37"}
CORE = '""'
CONFIG_MAPS = reads.Need.without_view("v1", "ConfigMap", namespaced=True)


def by_group(needs):
    groups = {}
    for need in needs:
        groups.setdefault(need.resource.group, []).append(need.resource.plural)
    return {group: sorted(groups[group]) for group in sorted(groups)}


def role_rules():
    return "".join(
        f"  - apiGroups: [{group or CORE}]\n    resources: [{', '.join(plurals)}]\n    verbs: [list]\n"
        for group, plurals in by_group([*reads.RESOURCES.values(), CONFIG_MAPS]).items()
    )


def is_everywhere(kind):
    if kind.startswith("MutatingAdmissionPolicy"):
        return False
    return not is_custom(kind) and reads.RESOURCES[kind].resource.group not in NOT_EVERYWHERE


def dump_command():
    plurals = [need.resource.plural for kind, need in reads.RESOURCES.items() if is_everywhere(kind)]
    # Pods and nodes come first, as they are what nobody can leave out.
    plurals.sort(key=lambda plural: plural not in ("pods", "nodes"))
    lines = textwrap.wrap(", ".join([*plurals, CONFIG_MAPS.resource.plural]), 112)
    kinds = "\\\n".join(line.replace(" ", "") for line in lines)
    return f"kubectl get -A -o json --show-managed-fields > cluster.json \\\n  {kinds}\n"


def further_kinds():
    further = (kind for kind in reads.RESOURCES if not is_everywhere(kind) and kind not in APART)
    groups = by_group(reads.RESOURCES[kind] for kind in further)
    rows = [
        f"| `{group}` | `{','.join(f'{each}.{group}' for each in plurals)}` |\n"
        for group, plurals in groups.items()
    ]
    for kind, when in APART.items():
        resource = reads.RESOURCES[kind].resource
        rows.append(f"| `{resource.group}`, {when} | `{resource.qualified_plural}` |\n")
    return "| Group | Add |\n|---|---|\n" + "".join(rows)


def up_to_date():
    """By path, the text that each file should have."""
    addons.install_kinds()
    command = (
        r"kubectl get -A -o json --show-managed-fields > cluster\.json \\\n(?:.*\\\n)*.*\n",
        dump_command(),
    )
    replacements = {
        "docs/input/files.md": [command, (r"\| Group \| Add \|\n(?:\|.*\n)*", further_kinds())],
        "deploy/reader.yaml": [(r"(?<=is not installed is no error\.\n)(?: .*\n)*", role_rules())],
    }
    texts = {}
    for name, pairs in replacements.items():
        text = (ROOT / name).read_text()
        for pattern, new in pairs:
            (old,) = re.findall(pattern, text)
            text = text.replace(old, new)
        texts[ROOT / name] = text
    return texts


if __name__ == "__main__":
    for path, text in up_to_date().items():
        path.write_text(text)
