"""The releases of Kubernetes that bayplan plays, as data. It imports nothing else of bayplan.

CONTRIBUTING.md says how to add a release.
"""

from bayplan.versions.played import DEFAULT_VERSION
from bayplan.versions.release import Release, release_of
from bayplan.versions.spans import Version

__all__ = ["DEFAULT_RELEASE", "Release", "Version", "release_of"]

DEFAULT_RELEASE = release_of(str(DEFAULT_VERSION))
