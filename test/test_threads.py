from threadpoolctl import threadpool_info, threadpool_limits

from buildrec_ros.threads import serial_algebra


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
