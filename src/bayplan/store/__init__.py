"""Objects by kind, with indexes and a change feed."""

from bayplan.store.store import Siblings, Store

__all__ = ["Siblings", "Store"]
