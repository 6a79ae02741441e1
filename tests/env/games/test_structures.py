"""`Structures` against filtered lists of all partitions."""

import itertools
import math

import numpy as np
import pytest

import rscg_env as rs
from rscg_env.games.best import find_optimal_blocks
from tests import reference

NAMES = ("Ana", "Bo", "Cy", "Di")


@pytest.mark.parametrize("n", range(1, 8))
def test_structures_match_filtered_partitions(n):
    rng = np.random.default_rng(n)
    for _ in range(40):
        rules = reference.sample_rules(n, rng)
        expected = reference.list_allowed_partitions(n, rules)
        if not expected:
            with pytest.raises(ValueError, match="allow no structure"):
                rs.Structures(n, rules)
            continue
        structures = rs.Structures(n, rules)
        actual = [structures.structure(index) for index in range(structures.count)]
        assert sorted(actual) == sorted(expected)
        assert [structures.index(structure[::-1]) for structure in actual] == list(range(len(actual)))
        padded = [[*structure, *[0] * (n - len(structure))] for structure in actual]
        assert structures.blocks(np.arange(len(actual))).tolist() == padded
        assert structures.indices(rng.permuted(padded, axis=1)).tolist() == list(range(len(actual)))

        allowed = [reference.is_allowed(coalition, rules) for coalition in range(1 << n)]
        assert structures.allowed.tolist() == allowed
        blocks = np.bincount(list(itertools.chain(*expected)), minlength=1 << n)
        assert structures.block_chances == pytest.approx(blocks / len(expected))

        scores = rng.normal(size=(4, 1 << n))
        scores[1], scores[2, rng.random(1 << n) < 0.3] = scores[1].round(), -np.inf
        scores[:, 0], scores[3, 1:] = 0, -np.inf
        welfares = scores[:, padded].sum(axis=2)
        for sparse in (False, True):
            chosen = structures.indices(
                find_optimal_blocks(structures.ranking._replace(sparse=sparse), scores)
            )
            assert welfares[range(4), chosen] == pytest.approx(welfares.max(axis=1))
        assert rs.optimal_structure(scores[0], rules).structure == actual[welfares[0].argmax()]


@pytest.mark.parametrize(
    "rules", [None, {}, {"sizes": (1, 9)}, {"graph": itertools.combinations(range(5), 2)}]
)
def test_structures_keep_indices_under_vacuous_rules(rules):
    structures = rs.Structures(5, rules)
    assert [structures.structure(index) for index in range(structures.count)] == reference.list_partitions(5)
    assert structures == rs.Structures(5) != rs.Structures(5, {"sizes": (1, 4)})


@pytest.mark.parametrize(
    ("rules", "count"),
    [
        ({"sizes": 2}, math.prod(range(1, 20, 2))),
        ({"sizes": 5}, math.factorial(20) // 120**4 // 24),
        ({"together": [(3, 19)]}, 5_832_742_205_057),  # Bell(19)
        ({"apart": [(0, 1)]}, 51_724_158_235_372 - 5_832_742_205_057),
        ({"graph": [(player, player + 1) for player in range(19)]}, 2**19),
    ],
)
def test_structures_count_and_rank_twenty_players(rules, count):
    structures = rs.Structures(20, rules)
    assert structures.count == count
    for index in [0, count - 1, *np.random.default_rng(0).integers(count, size=5)]:
        assert structures.index(structures.structure(index)) == index


def test_structures_preserve_batch_shape():
    structures = rs.Structures(4, {"sizes": 2})
    scores = np.random.default_rng(0).random((2, 3, 16))
    assert structures.best(scores).tolist() == [[structures.best(row) for row in rows] for rows in scores]
    assert structures.blocks(structures.best(scores)).shape == (2, 3, 4)
    assert structures.blocks(0).tolist() == [3, 12, 0, 0]
    assert structures.blocks(structures.best(scores[:0])).shape == (0, 3, 4)


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("structure", 3, "from 0 to 2"),
        ("blocks", [0, 3], "from 0 to 2"),
        ("blocks", [-1, 0], "from 0 to 2"),
        ("blocks", [0.5], "integers"),
        ("index", (7, 8), r"forbid the group Ana\+Bo\+Cy"),
        ("index", (3,), "2 players, not 4"),
        ("indices", [[3, 12, 0, 0], [3, 6, 6, 0]], r"\(3, 6, 6, 0\) is no partition"),
        ("indices", [3, 12], "integers"),
        ("best", np.zeros(15), "16"),
        ("best", np.full(16, np.nan), "NaN"),
    ],
)
def test_structures_reject_invalid_arguments(method, argument, message):
    with pytest.raises(ValueError, match=message):
        getattr(rs.Structures(4, {"sizes": 2}, NAMES), method)(argument)
