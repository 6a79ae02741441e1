"""Thread limits for linear algebra."""

from contextlib import AbstractContextManager

from threadpoolctl import threadpool_limits


def limit_to_one_thread() -> AbstractContextManager[object]:
    """A context that limits the BLAS and OpenMP libraries loaded so far to one thread.

    NumPy and SciPy each bundle a BLAS whose idle threads spin, so code that alternates between them is
    several times slower than on one thread. One thread also makes rounding independent of the core count.
    """
    limits: AbstractContextManager[object] = threadpool_limits(1)
    return limits
