"""When `serve` sends a write again."""

import threading
from types import SimpleNamespace

import pytest

from bayplan.live.client import ApiError
from bayplan.live.serving.writer import Writer


def writer_meeting(*statuses):
    left = list(statuses)

    def send(*_args, **_options):
        if left:
            raise ApiError(left.pop(0), "no", retry_after=0)
        return SimpleNamespace(data=b"written")

    return Writer(SimpleNamespace(send=send), threading.Event(), lambda: True)


def test_a_server_that_has_just_restarted_may_forbid_it_for_a_moment():
    assert writer_meeting(0, 502, 403, 403).send("PATCH", "/pod") == b"written"


@pytest.mark.parametrize("statuses", [(403,), (0, 403, 403, 403, 403)])
def test_any_other_refusal_stands(statuses):
    with pytest.raises(ApiError) as raised:
        writer_meeting(*statuses).send("PATCH", "/pod")
    assert raised.value.status == 403
