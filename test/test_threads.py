import os

from threadpoolctl import threadpool_info, threadpool_limits

from buildrec_ros.threads import map_in_order, serial_algebra


def thread_counts():
    return [library["num_threads"] for library in threadpool_info()]


def test_algebra_is_serial_until_the_last_of_its_users_has_left():
    with threadpool_limits(2):
        before = thread_counts()
        serial_algebra.__enter__()
        with serial_algebra:
            serial_algebra.__exit__()  # the first in is not the last out
            assert 1 in thread_counts()
        assert thread_counts() == before


def test_few_items_are_held_where_only_one_of_many_cores_may_be_used(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    items = iter(range(1000))
    results = map_in_order(str, items)
    assert next(results) == "0"
    assert next(items) == 3
    assert list(results) == [str(i) for i in range(1, 1000) if i != 3]
