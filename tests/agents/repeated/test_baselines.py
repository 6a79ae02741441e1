import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import rscg_env as rs
from rscg_agents import make_agent
from rscg_agents.registry import PAPER_STRATEGIES
from tests import reference

RSCG = "rscg_env:RSCG-v0"


@pytest.mark.parametrize(
    ("name", "concept"), [("greedy", "least"), ("ucb-core", "ucb"), ("delta-core", "delta")]
)
@pytest.mark.parametrize("estimator", ["neural", "tabular"])
def test_solution_satisfies_stability_definitions(name, concept, estimator):
    env = gym.make(RSCG, n_players=4, horizon=8)
    agent, observation = make_agent(name, env, 0, estimator=estimator), env.reset(seed=0)[0]
    for _ in range(8):
        values, counts = agent.estimate(observation), rs.split_observation(observation).counts
        epsilon, stable = reference.find_stable_structures(values, concept, counts)
        solution, action = agent.solution(observation), agent.predict(observation)[0]
        assert action.shape == ()
        assert action == solution.index
        assert action in stable
        assert solution.epsilon == pytest.approx(epsilon, abs=1e-7)
        lhs, rhs, floors = reference.build_stability_constraints(values, solution.structure, concept, counts)
        assert (lhs @ solution.payoffs + epsilon >= rhs - 1e-7).all()
        assert (solution.payoffs >= floors - 1e-7).all()
        observation = env.step(action)[0]


@pytest.mark.parametrize("name", ["random", "greedy", "epsilon-greedy", "ucb-core", "delta-core"])
def test_first_round_samples_allowed_structures_uniformly(name, play_episodes):
    rules = {"sizes": (2, 3), "apart": [(0, 1)]}
    structures, options = rs.Structures(6, rules), {"estimator": "tabular"}
    first = play_episodes(name, 600, agent_options=options, n_players=6, horizon=1, rules=rules)[0][0]
    assert stats.chisquare(np.bincount(first, minlength=structures.count)).pvalue > 0.01
    assert set(first) == set(range(structures.count))


@pytest.mark.parametrize(
    ("name", "concept"), [("greedy", "least"), ("ucb-core", "ucb"), ("delta-core", "delta")]
)
def test_solution_matches_stable_structures_under_rules(name, concept):
    rules = {"sizes": (1, 2), "together": [(0, 3)]}
    env = gym.make(RSCG, n_players=6, horizon=8, rules=rules)
    agent, observation = make_agent(name, env, 0), env.reset(seed=0)[0]
    for _ in range(8):
        counts = rs.split_observation(observation).counts
        stable = rs.stable_structures(agent.estimate(observation), concept, counts, floor="zero", rules=rules)
        solution, action = agent.solution(observation), agent.predict(observation)[0]
        assert action == solution.index and action in stable.indices
        assert 0b1001 in solution.structure and solution.epsilon == stable.epsilon
        observation = env.step(action)[0]


def test_greedy_breaks_ties_uniformly(play_episodes):
    first = play_episodes("greedy", 3000, agent_options={"estimator": "tabular"}, n_players=4, horizon=1)[0][
        0
    ]
    assert stats.chisquare(np.bincount(first, minlength=15)).pvalue > 0.01


def test_epsilon_sets_exploration_probability(play_episodes):
    options = {"estimator": "tabular", "prior": [0] * 31 + [1], "epsilon": 0.25}
    first = np.array(play_episodes("epsilon-greedy", 4000, agent_options=options, horizon=1)[0][0])
    assert (first != 0).mean() == pytest.approx(0.25 * 51 / 52, abs=0.02)


def test_greedy_uses_and_validates_user_estimator(play_episodes):
    def estimate_singletons_only(counts, means, stds):
        return np.tile([0.0, 1, 1, 0, 1, 0, 0, 0], (len(counts), 1))

    assert (
        play_episodes(
            "greedy", 2, agent_options={"estimator": estimate_singletons_only}, n_players=3, horizon=2
        )[0]
        == [[4, 4]] * 2
    )
    for estimator, message in (
        (lambda c, m, s: m[:, 1:], "must return shape"),
        (lambda c, m, s: m * np.nan, "NaN"),
    ):
        with pytest.raises(ValueError, match=message):
            play_episodes("greedy", agent_options={"estimator": estimator})


@pytest.mark.parametrize(
    ("name", "regret"), [("random", 312), ("greedy", 218), ("ucb-core", 200), ("delta-core", 244)]
)
def test_regret_matches_independent_implementation(name, regret, play_episodes):
    assert play_episodes(name, 60, n_players=7, game="uniform")[1].mean() == pytest.approx(regret, rel=0.15)


@pytest.mark.parametrize("name", ["greedy", "ucb-core", "delta-core"])
def test_agent_breaks_first_round_ties_with_twelve_players(name, play_episodes):
    first, second, _ = play_episodes(
        name, 4, agent_options={"estimator": "tabular"}, n_players=12, horizon=3, game="uniform", noise=0
    )[0]
    assert len(set(first)) == 4
    if name == "greedy":  # only the blocks of the first round have positive estimates
        assert second == first


@pytest.mark.parametrize("name", PAPER_STRATEGIES)
def test_solution_describes_played_structure_and_preserves_actions(name, play_episodes):
    options, agent_options = {"n_players": 4, "game": "normal", "horizon": 12}, {}
    if name == "epsilon-greedy":
        agent_options["epsilon"] = 0.5
    expected = play_episodes(name, 3, agent_options=agent_options, **options)[0]
    env = gym.make_vec(RSCG, 3, **options)
    agent, observations = make_agent(name, env, 0, **agent_options), env.reset(seed=0)[0]
    for actions in expected:
        before = agent.solution(observations)
        assert agent.predict(observations)[0].tolist() == actions
        for action, first, second in zip(actions, before, agent.solution(observations), strict=True):
            assert first.index == second.index == action
            assert first.epsilon == second.epsilon
            np.testing.assert_array_equal(first.payoffs, second.payoffs)
        observations = env.step(actions)[0]


def test_solution_reports_epsilon_of_exploration_round():
    """Singletons earn 1 each and the pair 5, so the pair gains 3 by leaving the singletons."""
    env = gym.make(RSCG, n_players=2)
    agent = make_agent("epsilon-greedy", env, 0, epsilon=1.0, estimator="tabular", prior=[0, 1, 1, 5])
    observations = np.tile(env.reset(seed=0)[0], (20, 1))
    results = {(tuple(solution.payoffs), solution.epsilon) for solution in agent.solution(observations)}
    assert results == {((1, 1), 3), ((2.5, 2.5), 0)}
