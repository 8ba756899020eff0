"""What the shipped operators work out, where no table of copied fields can say it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from bayplan.addons.operators.fields import items, read, written
from bayplan.objects.meta import Document

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Dialect:
    """Each method takes a resource's document, with `parent` and `item` where its row has them."""

    def inherited(self, scope: Document) -> Document:
        """With what it takes over from its parent, as a user could have written it."""
        return scope

    def spelt_out(self, scope: Document, labels: dict[str, str]) -> Document:
        """With each copied field as it goes into the workload, whose pods have these labels."""
        return scope

    def doubts(self, old: Document, new: Document) -> Iterator[str]:
        """Why a change does more than the table says."""
        return iter(())

    def with_anti_affinity(self, scope: Document, rules: Any) -> Document | None:
        """So changed that its pods get these rules. None if a copied field does that."""
        return None


class _Prometheus(Dialect):
    def spelt_out(self, scope: Document, labels: dict[str, str]) -> Document:
        for field, prefix, source, key in (
            ("secrets", "secret", "secret", "secretName"),
            ("configMaps", "configmap", "configMap", "name"),
        ):
            names = read(scope, ("spec", field))
            for name in names if isinstance(names, list) else ():
                own = re.sub("[^a-z0-9-]", "-", f"{prefix}-{name}")[:63].rstrip("-")
                scope = _appended(scope, ("spec", "volumes"), {"name": own, source: {key: name}})
                mount = {
                    "name": own,
                    "mountPath": f"/etc/{labels.get('app.kubernetes.io/name')}/{prefix}s/{name}",
                }
                scope = _appended(scope, ("spec", "volumeMounts"), mount)
        path = "spec", "topologySpreadConstraints"
        constraints = [self._spread(each, labels) for each in items(read(scope, path))]
        result: Document = written(scope, path, constraints or None)
        return result

    def _spread(self, constraint: Document, labels: dict[str, str]) -> Any:
        if not (extent := constraint.get("additionalLabelSelectors")):
            return constraint
        for key, value in labels.items():
            if extent == "OnShard" or not key.endswith("/shard"):
                constraint = written(constraint, ("labelSelector", "matchLabels", key), value)
        return written(constraint, ("additionalLabelSelectors",), None)


class _CloudNativePG(Dialect):
    def spelt_out(self, scope: Document, labels: dict[str, str]) -> Document:
        if read(scope, ("spec", "affinity", "enablePodAntiAffinity")) is False:
            return scope
        rules = [
            {"key": "cnpg.io/cluster", "operator": "In", "values": [read(scope, ("metadata", "name"))]},
            # Upstream asks for the role `instance`, which the pods of early releases lack.
            {"key": "cnpg.io/podRole", "operator": "NotIn", "values": ["pooler"]},
        ]
        key = read(scope, ("spec", "affinity", "topologyKey")) or "kubernetes.io/hostname"
        term = {"labelSelector": {"matchExpressions": rules}, "topologyKey": key}
        path = "spec", "affinity", "additionalPodAntiAffinity"
        if read(scope, ("spec", "affinity", "podAntiAffinityType")) == "required":
            return _appended(scope, (*path, _REQUIRED), term)
        return _appended(scope, (*path, _PREFERRED), {"weight": 100, "podAffinityTerm": term})

    def doubts(self, old: Document, new: Document) -> Iterator[str]:
        tags = (
            re.search(r":(\d+)[^/]*$", str(read(each, ("spec", "imageName"))).partition("@")[0])
            for each in (old, new)
        )
        if len({each[1] for each in tags if each}) > 1:
            yield "another major release of PostgreSQL stops every instance for an upgrade that is not played"

    def with_anti_affinity(self, scope: Document, rules: Any) -> Document | None:
        required = items(read(rules, (_REQUIRED,)))
        if required:
            name, value = "topologyKey", required[0].get("topologyKey")
        elif read(rules, (_PREFERRED,)):
            name, value = "podAntiAffinityType", "preferred"
        else:
            name, value = "enablePodAntiAffinity", False
        result: Document = written(scope, ("spec", "affinity", name), value)
        return result


class _Strimzi(Dialect):
    def inherited(self, scope: Document) -> Document:
        """A pool's `template.pod` takes the place of the cluster's whole."""
        for path in ("template", "pod"), ("resources",):
            if "parent" in scope and read(scope, ("spec", *path)) is None:
                scope = written(scope, ("spec", *path), read(scope, ("parent", "spec", "kafka", *path)))
        return scope

    def spelt_out(self, scope: Document, labels: dict[str, str]) -> Document:
        for path in ("spec", "storage"), ("spec", "kafka", "storage"), ("spec", "zookeeper", "storage"):
            if isinstance(storage := read(scope, path), dict):
                is_jbod = storage.get("type") == "jbod"
                disks = items(storage.get("volumes")) if is_jbod else [storage]
                claims = [
                    self._claim(each, is_jbod) for each in disks if each.get("type") == "persistent-claim"
                ]
                scope = written(scope, path, claims)
        return scope

    def _claim(self, disk: Document, is_jbod: bool) -> Document:
        spec = written(
            {"resources": {"requests": {"storage": disk.get("size")}}},
            ("storageClassName",),
            disk.get("class"),
        )
        return {"metadata": {"name": f"data-{disk.get('id')}" if is_jbod else "data"}, "spec": spec}


def _appended(scope: Document, path: tuple[str, ...], item: Document) -> Document:
    result: Document = written(scope, path, [*items(read(scope, path)), item])
    return result


DIALECTS: dict[str | None, Dialect] = {
    None: Dialect(),
    "prometheus": _Prometheus(),
    "cloudnative-pg": _CloudNativePG(),
    "strimzi": _Strimzi(),
}
