"""Seeding and restoring the global generators."""

import random

import numpy as np
import pytest
import torch

from rscg_env.seeding import seed_global_generators


def sample_global_generators():
    return np.array([random.random(), np.random.randn(), torch.rand(1).item()])  # noqa: NPY002


@pytest.mark.parametrize("seed", [0, 2**63 - 1, 2**70])
def test_seed_global_generators_fixes_samples_and_restores_state(seed):
    with seed_global_generators(1):
        expected = [sample_global_generators() for _ in range(3)]
    with seed_global_generators(1):
        actual = [sample_global_generators()]
        with seed_global_generators(seed):
            first = sample_global_generators()
        actual.append(sample_global_generators())
        with pytest.raises(KeyError), seed_global_generators(seed):
            second = sample_global_generators()
            raise KeyError
        with seed_global_generators(None):
            actual.append(sample_global_generators())
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(first, second)
    assert (first != expected[0]).all()
