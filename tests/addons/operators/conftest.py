import copy

import pytest

from bayplan import addons
from bayplan.objects import reads


@pytest.fixture(autouse=True)
def _own_registry():
    """A user's table adds to what the whole process reads."""
    addons.install_kinds()
    registries = reads.RESOURCES, reads.SECRET_PATHS, reads.ANNOTATIONS
    before = list(map(copy.copy, registries))
    yield
    for registry, content in zip(registries, before, strict=True):
        registry.clear()
        registry.update(content)
