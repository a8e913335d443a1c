import pytest
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from leakspan.core.threads import one_blas_thread


def threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_the_limit_lasts_until_its_last_holder_leaves_in_any_order():
    with threadpool_limits(2, user_api="blas"):
        before, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == before


def test_a_function_that_fails_gives_the_threads_back():
    @one_blas_thread()
    def failing():
        raise ValueError(threads())

    with threadpool_limits(2, user_api="blas"):
        before = threads()
        for _ in range(2):
            with pytest.raises(ValueError, match=r"\{1\}"):
                failing()
        assert threads() == before
