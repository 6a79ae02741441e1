"""Parsing of rules from command-line options."""

import pytest

import rscg_env as rs
from rscg_bench.cli.rules import parse_rules


def test_parse_rules_reads_command_options():
    assert parse_rules() == parse_rules("any", default={"sizes": 4}) == rs.Rules()
    assert parse_rules("4") == rs.Rules(4)
    assert parse_rules("3-5", ["0,1", "Lee, A + Bo"]) == rs.Rules((3, 5), [("0", "1"), ("Lee, A", "Bo")])
    assert parse_rules(together=["a+b+c"], default={"sizes": 4}) == rs.Rules(4, together=[("a", "b", "c")])
    for options in ({"sizes": "2,4"}, {"sizes": "-1"}, {"apart": ["Ana"]}, {"together": ["Ana+"]}):
        with pytest.raises(ValueError, match=f"--{next(iter(options))} takes"):
            parse_rules(**options)
