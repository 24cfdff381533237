import os

from buildrec_ros.recognition.parallel import map_in_order


def test_few_items_are_held_where_only_one_of_many_cores_may_be_used(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    items = iter(range(1000))
    results = map_in_order(str, items)
    assert next(results) == "0"
    assert next(items) == 3
    assert list(results) == [str(i) for i in range(1, 1000) if i != 3]
