"""Invalid specs, and the built-in ones."""

import itertools

import pytest

from rscg_agents.registry import AGENTS
from rscg_agents.repeated.known_prior import PRIORS
from rscg_bench import run_experiment
from rscg_bench.experiments.plan import make_plan
from rscg_bench.experiments.spec import BUILT_IN, expand_settings, read_spec
from rscg_env.games.distributions import DISTRIBUTIONS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rnus": 3}, "Did you mean 'runs'"),
        ({"version": 4, "later": 1}, "version 4, newer"),
        ({"runs": 0}, "runs must be an integer"),
        ({"env": "markov"}, "Did you mean 'markov-shapley'"),
        ({"agents": ["gredy"]}, "Did you mean 'greedy'"),
        ({"agents": ["greedy", "greedy"]}, "appears twice"),
        ({"agents": []}, "names no agents"),
        ({"agents": "greedy"}, "agents must be a table"),
        ({"agents": ["nowhere:agent"]}, "cannot import 'nowhere:agent'"),
        ({"agents": ["__main__:agent"]}, "move it to a module"),
        ({"agents": {"epsilon-greedy": {"epsilom": 0.1}}}, "Did you mean 'epsilon'"),
        ({"agents": {"epsilon-greedy": {"sweep": {"epsilon": [0.1, 2]}}}}, "epsilon must be"),
        ({"agents": {"a\x1b[31m": "greedy"}}, "control character"),
        ({"options": {"n_player": 4}}, "Did you mean 'n_players'"),
        ({"options": {"n_players": [4, 40]}}, "n_players must be"),
        ({"options": {"game": ["ndcs", "unifrom"]}}, "Did you mean 'uniform'"),
        ({"options": {"game": []}}, "at least one value"),
        ({"options": {"horizon": list(range(1, 200)), "n_players": list(range(200))}}, "number of pairings"),
        ({"env": "Lab-v0"}, "unknown env 'Lab-v0'"),
        ({"env": "missing_module:Lab-v0"}, "No module named 'missing_module'"),
        ({"env": "CartPole-v1"}, "must wrap or subclass an env of rscg_env"),
        ({"env": 3}, "env must be a name"),
        ({"wrappers": ["lab:Noisy"]}, "use agent_options"),
        ({"metrics": {"regret": "builtins:max"}}, "the results have a column"),
        ({"metrics": {"horizon": "builtins:max"}}, "the env has an option"),
        ({"metrics": {"../x": "builtins:max"}}, "must be an identifier"),
        ({"metrics": {"x": "max"}}, "must be module:function"),
        ({"metrics": {"x": "builtins:missing"}}, "cannot import"),
        (
            {"env": "intervals", "agents": ["dci1"], "metrics": {"x": "builtins:max"}},
            "require a Gymnasium env",
        ),
        ({"agents": {"greedy": {"training_seeds": [0]}}}, "is for a module:factory"),
        ({"agents": {"lab:Agent": {"training_seeds": [0, 0]}}}, "training seed 0 appears twice"),
        ({"reference": "gredy"}, "Did you mean 'greedy'"),
        ({"parts": [{"seed": 1}]}, "unknown key of a part"),
        ({"wrappers": ["ScaledObservations"]}, "Did you mean 'ScaledObservation'"),
        ({"options": {"rules": {"sizes": 2}}}, "5 players cannot be split"),
        ({"device": "abacus"}, "cannot use device"),
        ({"env": "intervals", "agents": ["dci3"]}, "Did you mean 'dci"),
        ({"env": "intervals", "agents": ["dci1"], "options": {"querys": 5}}, "Did you mean 'queries'"),
    ],
)
def test_invalid_spec_is_rejected_before_any_run(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        run_experiment({"agents": ["greedy"]} | change, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_experiment_is_valid(name):
    plan = make_plan(*read_spec(name))
    assert (
        plan.manifest.encode_json()
        and sum(len(shard.runs) for shard in plan.iter_shards()) == plan.episode_count
    )


def test_leaderboard_has_every_agent_and_distribution():
    played = {
        (config.agent, setting.options["game"])
        for setting in expand_settings(read_spec("leaderboard")[0])
        for config in setting.agents
    }
    without_prior = {("known-prior", game) for game in DISTRIBUTIONS if game not in PRIORS}
    assert played == set(itertools.product(AGENTS["rscg"], DISTRIBUTIONS)) - without_prior
