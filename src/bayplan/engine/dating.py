"""When a cluster's dump was taken, by what it says itself."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from bayplan.apiserver.server import ApiServer
from bayplan.objects.codec import document_of
from bayplan.objects.nodes import Node
from bayplan.results.dump import Dump

# A kubelet with nothing new to say reports every five minutes. So a few nodes tell as much as all would, and
# a heartbeat that lags far behind the rest of the dump is not a kubelet's.
_MOST_NODES = 20
_LONGEST_LAG = timedelta(minutes=10)


def dump_of(api: ApiServer) -> Dump | None:
    """`api` is as it was loaded. None for a live cluster, and for objects that no cluster has dated."""
    snapshot = api.store.gaps.snapshot
    if snapshot and snapshot.taken_at:
        return Dump(_in_utc(snapshot.taken_at), "recorded") if snapshot.digested else None
    heartbeat, newest = max(_heartbeats(api), default=None), api.newest_in_dump
    if heartbeat and (newest is None or newest - heartbeat <= _LONGEST_LAG):
        return Dump(_in_utc(max(heartbeat, newest or heartbeat)), "heartbeat")
    return Dump(_in_utc(newest), "newest-timestamp") if newest else None


def _heartbeats(api: ApiServer) -> Iterator[datetime]:
    """The view of a node leaves them out, so that in `serve` a heartbeat changes nothing."""
    ready = (node for node in api.dump.all(Node) if node.ready and node.status.conditions)
    for node in heapq.nsmallest(_MOST_NODES, ready, key=lambda node: node.key):
        for condition in document_of(node)["status"]["conditions"]:
            with suppress(KeyError, TypeError, ValueError):
                time = datetime.fromisoformat(condition["lastHeartbeatTime"])
                if condition["type"] == "Ready" and time.tzinfo:
                    yield time


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except OverflowError:
        return time.replace(tzinfo=UTC)
