import random

import pytest

from bayplan.store import forkable
from bayplan.store.forkable import Index


@pytest.mark.parametrize("seed", range(12))
def test_forks_behave_as_copies_of_nested_dicts(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(forkable, "_MAX_UNSHARED", rng.choice([1, 3, 512]))
    pairs = [(Index(), {})]
    for step in range(400):
        index, plain = rng.choice(pairs[-3:])
        key, member, action = rng.randrange(6), rng.randrange(2), rng.random()
        if action < 0.1:
            pairs.append((index.fork(), {key: dict(bucket) for key, bucket in plain.items()}))
        elif action < 0.45:
            index.put(key, member, step)
            plain.setdefault(key, {})[member] = step
        elif action < 0.55 and key in plain:
            index.discard_all(key, list(plain.pop(key)))
        else:
            index.discard(key, member)
            plain.get(key, {}).pop(member, None)
            if plain.get(key) == {}:
                del plain[key]
        for index, plain in pairs[-4:]:
            assert list(index.keys()) == list(plain)
            assert index.is_empty() == (not plain)
            for key in range(6):
                assert list(index[key].items()) == list(plain.get(key, {}).items())
                assert (key in index) == (key in plain)
