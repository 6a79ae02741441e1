import signal

import numba
import numpy as np
import pytest

from rscg_bench.interrupts import unwrap_interrupts


def test_unwrap_interrupts_recovers_ctrl_c_inside_a_kernel():
    allocate_arrays = numba.njit(lambda size: (np.empty(size), np.empty(size), np.empty(size)))
    allocate_arrays(1)
    previous_handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), unwrap_interrupts():
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
            while True:
                allocate_arrays(1)
    finally:
        signal.signal(signal.SIGVTALRM, previous_handler)


def test_unwrap_interrupts_handles_nested_system_errors():
    inner = SystemError()
    inner.__cause__ = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt), unwrap_interrupts():
        raise SystemError from inner


def test_unwrap_interrupts_reraises_other_system_errors():
    with pytest.raises(SystemError), unwrap_interrupts():
        raise SystemError from MemoryError()
