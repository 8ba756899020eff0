"""Spoils fields of valid objects, and asks every question. CONTRIBUTING.md says how to run it.

Anything but an answer or an InputError is a fault, and so is a hang. Each case follows from its seed.
"""

import json
import random
import signal
import sys
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec.inspect as types
import yaml

import bayplan
from bayplan.manifests import read
from bayplan.objects.kinds import KINDS
from bayplan.objects.maps import Labels, ResourceList
from bayplan.objects.quantity import Quantity
from bayplan.report import FORMATS, Style, render

SCENES = yaml.safe_load(Path(__file__).with_name("scenes.yaml").read_text())
NODES, _ = SCENES.pop("nodes"), SCENES.pop("parts")
CPU_SECONDS = 1

NUMBERS = [0, -1, 1, 7, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63)]
AMOUNTS = ["0", "-1", "1n", "8Ei", "-8Ei", "1e99"]
TEXTS = ["", "x", "a/b/c", "-1", "-5%", "%", "900%", "²", "9" * 5000, "0-2000000000", "(", "\0\n", "n1", "a"]
TIMES = ["0001-01-01T00:00:00+23:00", "1970-01-01T00:00:00Z", "2026-03-01T09:00:00Z", "9999-12-31T23:59:59Z"]
ANYTHING = [None, True, -1, 1.5, 10**30, "", "x", [], [None], [[]], [{}], ["x"], {}, {"x": None}, {"x": {}}]
type_of = cache(types.type_info)


def spoilt(value, kind, rng):
    """`value` with one field changed. Its type leads to absent fields too, and to values that get far."""
    if isinstance(kind, types.UnionType):
        kind = rng.choice([each for each in kind.types if not isinstance(each, types.NoneType)])
    if rng.random() < 0.03:
        return rng.choice([*ANYTHING, None, None, {}, {}, []])
    match kind:
        case types.StructType(fields=fields) if fields:
            value = value if isinstance(value, dict) else {}
            field = rng.choices(fields, [4 if each.encode_name in value else 1 for each in fields])[0]
            return value | {field.encode_name: spoilt(value.get(field.encode_name), field.type, rng)}
        case types.VarTupleType(item_type=item):
            items = list(value) if isinstance(value, list) and value else [None]
            index = rng.randrange(len(items))
            items[index : index + rng.choice((0, 1, 1, 1))] = [spoilt(items[index], item, rng)]
            return items
        case types.DictType(value_type=item):
            return with_entry(value, lambda old: spoilt(old, item, rng), rng)
        case types.CustomType(cls=cls) if cls in (Labels, ResourceList):
            return with_entry(value, lambda _: rng.choice(TEXTS if cls is Labels else AMOUNTS), rng)
        case types.CustomType(cls=cls) if cls is Quantity:
            return rng.choice(AMOUNTS)
        case types.IntType(le=most):
            return rng.choice([each for each in NUMBERS if most is None or -most - 1 <= each <= most])
        case types.StrType():
            return rng.choice(TEXTS)
        case types.BoolType():
            return not value
        case types.DateTimeType():
            return rng.choice(TIMES)
    if isinstance(value, dict) and rng.random() < 0.8:
        return with_entry(value, lambda old: spoilt(old, None, rng), rng)
    if isinstance(value, list) and value and rng.random() < 0.8:
        return [spoilt(value[0], None, rng), *value[1:]]
    return rng.choice(ANYTHING + TEXTS)


def with_entry(value, change, rng):
    value = value if isinstance(value, dict) else {}
    key = rng.choice([*value, *value, *value, "cpu", "", "hugepages-x", "example.com/gpu"])
    return value | {key: change(value.get(key))}


def is_readable(obj):
    with suppress(bayplan.InputError):
        return bool(read([obj]))
    return False


def as_dumped(obj):
    made = {"uid": f"{obj['kind']}-{obj['metadata']['name']}", "creationTimestamp": "2026-03-01T08:00:00Z"}
    return obj | {"metadata": obj["metadata"] | made}


def case(seed):
    """The cluster, the change, and the spoilt object, which is in one of the two."""
    rng = random.Random(seed)
    scene = rng.choice(list(SCENES.values()))
    written = [*scene, *NODES]
    cluster = list(map(as_dumped, written)) if rng.random() < 0.85 else list(written)
    index, is_change = rng.randrange(len(scene) + 1), rng.random() < 0.15
    obj = (written if is_change else cluster)[index]
    known = KINDS.get(obj["kind"])
    kind = type_of(known.view) if known and rng.random() < 0.85 else None
    # What has a uid is not validated, so many slips in it can be tried at once.
    slips = rng.choice((1, 5, 15, 40)) if "uid" in obj["metadata"] else rng.choice((1, 2, 3))
    for _ in range(slips):
        changed = spoilt(obj, kind, rng)
        if isinstance(changed, dict):
            changed |= {"apiVersion": obj["apiVersion"], "kind": obj["kind"]}
            obj = changed if slips == 1 or is_readable(changed) else obj
    if is_change:
        return cluster, [obj], obj
    cluster[index] = obj
    manifests = [each for each in scene if "ownerReferences" not in each["metadata"]]
    renewed = json.loads(json.dumps(manifests).replace("app:1", "app:2"))
    return cluster, renewed if rng.random() < 0.5 else [], obj


def ask(objects, change, output, fixes):
    """One run of each question, since further seeds would count towards a hang."""
    cluster = bayplan.load(objects)
    for question in (
        lambda: bayplan.plan(cluster, change, hpa_max=True, fixes=fixes, seed=0),
        lambda: bayplan.explain(cluster, change=change, fixes=False, seed=0),
        lambda: bayplan.drain(cluster, "n1", force=True, ignore_daemonsets=True, fixes=fixes, seed=0),
        lambda: bayplan.fail(cluster, "n1", fixes=False, seed=0),
    ):
        with suppress(bayplan.InputError):
            list(render(question(), output, Style(verbose=True)))


def hang(*_):
    raise TimeoutError(f"more than {CPU_SECONDS} s")


def main(first=0, count=2000):
    # The first imports are no hang.
    for scene in SCENES.values():
        ask([*scene, *NODES], [], "html", fixes=True)
    signal.signal(signal.SIGPROF, hang)
    seen = set()
    for seed in range(first, first + count):
        objects, change, obj = case(seed)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            with suppress(bayplan.InputError):
                ask(objects, change, FORMATS[seed % len(FORMATS)], fixes=seed % 7 == 0)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            places = [f"{Path(each.filename).name}:{each.lineno}" for each in frames[-5:]]
            if (where := places[-2 if isinstance(error, TimeoutError) else -1]) not in seen:
                seen.add(where)
                shown = json.dumps(obj).replace("9" * 5000, "9...")
                print(f"seed {seed}: {error!r:.120} at {' '.join(places)}\n  {shown}", flush=True)
        signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{count} cases, {len(seen)} faults")
    return bool(seen)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
