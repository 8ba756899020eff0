"""A cluster saved without its secrets. docs/input/snapshots.md defines the format.

A value that may be secret is saved only as a digest, which can be compared and not read. A snapshot
states its own rules, so that a change is digested as the snapshot was. Every earlier format still opens.
"""
