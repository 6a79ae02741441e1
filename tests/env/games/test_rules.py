"""Validation, name resolution and serialization of `Rules`."""

import copy
import json
import pickle

import numpy as np
import pytest

import rscg_env as rs
from rscg_env.games.rules import convert_to_rules

NAMES = ("Ana", "Bo", "Cy", "Di")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"sizes": 3}, "4 players cannot be split into groups of 3"),
        ({"sizes": (5, None)}, "groups of 5 to any number"),
        ({"sizes": 2, "together": [(0, 1), (1, 2)]}, "Ana, Bo and Cy must be together"),
        ({"apart": [("Ana", "Cy")], "together": [(0, 1), (1, 2)]}, "Ana and Cy must be both"),
        ({"sizes": 2, "apart": [(0, 1, 2)]}, "room for only 2"),
        ({"sizes": 2, "graph": [(0, 1), (1, 2)]}, "holds player Di"),
        ({"sizes": 2, "graph": [(0, 1), (0, 2), (0, 3)]}, "every way to split"),
        ({"size": 2}, "Did you mean 'sizes'"),
        ({"sizes": 0}, "at least 1"),
        ({"sizes": "2"}, "integer"),
        ({"sizes": (3, 2)}, "at least 3"),
        ({"sizes": {2, 4}}, "min, max"),
        ({"apart": (0, 1)}, "list of pairs"),
        ({"apart": ["AB"]}, "list of pairs"),
        ({"apart": [(0, "Ana")]}, "different players"),
        ({"apart": [(0, 4)]}, "from 0 to 3"),
        ({"apart": [("Anna", "Bo")]}, "Did you mean 'Ana'"),
        ({"graph": [(0, 1, 2)]}, "two different"),
        (2, "dict"),
    ],
)
def test_invalid_rules_raise_descriptive_error(rules, message):
    with pytest.raises(ValueError, match=message):
        rs.Structures(4, rules, NAMES)


def test_rules_resolve_player_names():
    game = rs.TableGame([coalition.bit_count() ** 2 for coalition in range(16)], NAMES)
    rules = rs.Rules(apart=[("Ana", "Di")], together=[("Di", "Bo"), ("1", 2)])
    assert rs.optimal_structure(game, rules=rules).structure == (1, 14)
    assert rs.Rules(apart=[("1", "2")]).resolve(2, ["2", "1"]).apart == ((1, 0),)
    with pytest.raises(ValueError, match="unknown player '0'"):
        rs.Rules(apart=[("0", "1")]).resolve(2, ["1", "2"])


def test_rules_and_structures_survive_serialization():
    rules = rs.Rules((1, None), np.array([[0, 1]]), [("Cy", "Di")], [(2, 3)])
    for original in (rules, rs.Rules(), rs.Rules(2), rs.Rules(graph=[])):
        assert (
            convert_to_rules(json.loads(json.dumps(original.to_dict())))
            == pickle.loads(pickle.dumps(original))
            == original
        )
    structures = rs.Structures(4, rules, NAMES)
    assert pickle.loads(pickle.dumps(structures)) == copy.deepcopy(structures) == structures


def test_rules_support_hundred_players():
    rules = rs.Rules(3, apart=[(0, 99)], together=[(98, 99), (99, 70)]).resolve(102)
    assert [unit for unit in rules.list_units(102) if len(unit) > 1] == [[70, 98, 99]]
