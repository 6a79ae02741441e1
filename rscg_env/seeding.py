"""Independent random streams from one seed, and seeding of the global generators."""

import hashlib
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import IntEnum

import numpy as np

from rscg_env import checks


class Stream(IntEnum):
    GAMES = 1
    NOISE = 2
    CHAIN = 3
    QUERIES = 4
    AGENT = 5
    NETWORK = 6
    PROPOSERS = 7
    OPPONENTS = 8


def make_generator(seed: int | None, stream: Stream) -> np.random.Generator:
    if seed is not None:
        seed = checks.validate_integer("seed", seed, 0)
    # Two words in the key keep these streams distinct from the children of a user's SeedSequence(seed).
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0x52534347, int(stream))))


def derive_seed(purpose: str, seed: int, run: int) -> int:
    """A 63-bit seed for one run. Unlike `seed + run`, different seeds and purposes share none."""
    digest = hashlib.sha256(f"{purpose}/{seed}/{run}".encode()).digest()
    return int.from_bytes(digest[:8], "big") >> 1


@contextmanager
def seed_global_generators(seed: int | None) -> Iterator[None]:
    """Seed the global generators of `random`, NumPy and torch, and restore their states on exit.

    torch is seeded only if it is imported before entry. With `seed=None`, the context does nothing.
    """
    with ExitStack() as stack:
        if seed is not None:
            seed = checks.validate_integer("seed", seed, 0)
            stack.callback(random.setstate, random.getstate())
            stack.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
            random.seed(seed)
            # NumPy takes an integer of up to 32 bits, or a sequence of them.
            words = seed if seed < 2**32 else np.random.SeedSequence(seed).generate_state(4)
            np.random.seed(words)  # noqa: NPY002
            if torch := sys.modules.get("torch"):
                device_count = torch.cuda.device_count() if torch.cuda.is_initialized() else 0
                stack.enter_context(torch.random.fork_rng(range(device_count), device_type="cuda"))
                # `torch.manual_seed` takes milliseconds, and would also seed a GPU that is initialized later.
                torch.default_generator.manual_seed(seed % 2**64)
                if device_count:
                    torch.cuda.manual_seed_all(seed % 2**64)
        yield
