"""The protocol against a reference implementation, and against theory."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

import rscg_env as rs
from rscg_agents import make_agent
from rscg_env.games.coalitions import list_members

BARGAINING, VOTING = "rscg_env:Bargaining-v0", "rscg_env:BargainingVoting-v0"
MAJORITY = [0, 0, 0, 1, 0, 1, 1, 1]
RULES = [
    None,
    {"sizes": [2, 3]},
    {"apart": [[0, 2]], "together": [[1, 3]]},
    {"graph": [[0, 1], [1, 2], [3, 4]]},
]


def iter_partitions(players):
    if not players:
        yield []
        return
    for count in range(len(players)):
        for partners in itertools.combinations(players[1:], count):
            block = sum(1 << player for player in (players[0], *partners))
            for partition in iter_partitions([player for player in players[1:] if player not in partners]):
                yield [block, *partition]


def get_blocks(observation):
    return (rs.split_bargaining_observation(observation).partners @ 2 ** np.arange(5)).astype(int).tolist()


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("game", ["ndcs", "microgrid"])
def test_step_matches_reference_protocol(rules, game):
    env = gym.make_vec(BARGAINING, 1, game=game, rules=rules, horizon=60, proposals=2, opponents="self")
    observations, _ = env.reset(seed=1)
    allowed, rng = env.structures.allowed, np.random.default_rng(0)
    means = env.games[0].means * allowed
    optimum = max(
        means[partition].sum()
        for partition in iter_partitions(list(range(5)))
        if all(allowed[block] or block.bit_count() == 1 for block in partition)
    )
    blocks, shares, draws, totals = [1, 2, 4, 8, 16], np.ones(5), {}, np.zeros(5)
    for proposal_count in range(1, 121):
        (proposer,) = np.flatnonzero(rs.split_bargaining_observation(observations).is_acting).tolist()
        actions = rng.uniform(-1, 1, (5, 6))
        weights = np.roll(actions[proposer, 1:], proposer).clip(0)
        members = {proposer, *np.flatnonzero(weights).tolist()}
        coalition = sum(1 << player for player in members)
        is_open = weights.any() and allowed[coalition]
        observations, rewards, *_ = env.step(actions)
        responders = np.flatnonzero(rs.split_bargaining_observation(observations).is_acting)
        assert set(responders) == (members - {proposer} if is_open else set()) and not rewards.any()

        actions = rng.uniform(-0.2, 1, (5, 6))
        if is_open and (actions[responders, 0] > 0).all():
            for player in range(5):
                if player in members:
                    blocks[player], shares[player] = coalition, weights[player] / weights.sum()
                elif blocks[player] & coalition:
                    blocks[player], shares[player] = 1 << player, 1
        observations, rewards, terminated, _, info = env.step(actions)
        assert get_blocks(observations[0]) == blocks and terminated.all() == (proposal_count == 120)
        if proposal_count % 2:
            assert not rewards.any() and not info["regret"].any()
            continue
        drawn, payoffs = info["coalition_values"][0], shares * means[blocks]
        totals += payoffs
        assert rewards == pytest.approx(shares * drawn[[list_members(block)[0] for block in blocks]])
        assert rewards.sum() == pytest.approx(drawn.sum())  # payoffs are conserved
        assert info["regret"][0] == pytest.approx(optimum - payoffs.sum())
        excesses = [
            means[block] - payoffs[list_members(block)].sum() for block in np.flatnonzero(allowed).tolist()
        ]
        assert info["core_distance"][0] == pytest.approx(max(0, *excesses))
        for block in set(blocks):
            if allowed[block]:
                draws.setdefault(block, []).append(drawn[list_members(block)[0]])
    view = rs.split_bargaining_observation(observations[0])
    assert info["cumulative_payoffs"][0] == pytest.approx(totals)
    assert info["cumulative_regret"][0] == pytest.approx(60 * optimum - totals.sum())
    assert len(draws) > 2 and view.counts.sum() == sum(map(len, draws.values()))
    for block, values in draws.items():
        std = np.std(values, ddof=1) if len(values) > 1 else 0
        actual = view.counts[block], view.values[block], view.stds[block]
        assert actual == pytest.approx((len(values), np.mean(values), std), abs=1e-5)


@pytest.mark.parametrize(
    ("game", "rules"), [("majority", None), *itertools.product(["roles", "uniform"], RULES)]
)
def test_myopic_players_rest_exactly_in_core(rules, game):
    """A proposal changes the state if and only if its proposer is in a coalition that can object."""
    env = gym.make_vec(BARGAINING, 100, game=game, rules=rules, horizon=8, complete_information=True)
    agent, (observations, _) = make_agent("myopic", env, seed=0), env.reset(seed=0)
    membership, core_count = np.arange(32)[:, None] >> np.arange(5) & 1, 0
    for _ in range(40):
        before = rs.split_bargaining_observation(observations)
        for _ in range(2):
            observations = env.step(agent.predict(observations)[0])[0]
        after = rs.split_bargaining_observation(observations)
        has_changed = (before.partners != after.partners).any(axis=(1, 2))
        excesses = before.allowed * (before.values - before.payoffs @ membership.T)
        proposer_excesses = (excesses * (before.is_proposer @ membership.T)).max(axis=1)
        assert has_changed[proposer_excesses > 1e-4].all()
        in_core = excesses.max(axis=1) < 5e-7
        assert not has_changed[in_core].any() and (before.shares == after.shares)[in_core].all()
        core_count += in_core.sum()
    assert 0 < core_count < 4_000


def test_myopic_players_reach_core_of_cost_game():
    env = gym.make(BARGAINING, game=[0, -4, -6, -7], horizon=1, complete_information=True)
    agent, (observation, _) = make_agent("myopic", env, seed=0), env.reset(seed=0)
    for _ in range(10):
        observation, *_, info = env.step(agent.predict(observation)[0])
    assert info["rewards"] == pytest.approx([-2.8, -4.2]) and info["core_distance"] == info["regret"] == 0


def test_best_response_in_majority_game_earns_one_half():
    """It proposes with probability 1/3, and keeps everything, since its partner has nothing. Otherwise it
    is invited with probability 1/2, for 1/2. That makes 1/3 + 2/3 · 1/4 = 1/2, and 1/3 for a myopic player.
    """
    env = gym.make_vec(BARGAINING, 4_000, game=MAJORITY, horizon=1, proposals=1, complete_information=True)

    def compute_mean_reward(select_actions):
        observations, _ = env.reset(seed=0)
        return env.step(select_actions(env.step(select_actions(observations))[0]))[1].mean()

    fixed_actions = itertools.product([-1, 1], [1], [-1, 1e-9, 0.5], [-1, 0.5])
    rewards = {
        action: compute_mean_reward(lambda _, a=action: np.tile(a, (4_000, 1))) for action in fixed_actions
    }
    assert max(rewards, key=rewards.get) == (1, 1, 1e-9, -1)
    assert rewards[1, 1, 1e-9, -1] == pytest.approx(1 / 2, abs=0.02)
    assert rewards[-1, 1, 1e-9, -1] == pytest.approx(1 / 3, abs=0.02)
    myopic = make_agent("myopic", env, seed=0)
    assert compute_mean_reward(lambda batch: myopic.predict(batch)[0]) == pytest.approx(1 / 3, abs=0.02)


@pytest.mark.parametrize("complete_information", [False, True])
def test_observation_reveals_means_only_under_complete_information(complete_information):
    """Two games with other means but the same draws must look the same to every player."""
    runs = []
    for seed in 0, 1:
        means = np.r_[0, np.random.default_rng(seed).random(31)]
        game = rs.StochasticGame(means, np.r_[0, np.full(31, 50.0)], lambda rng, block: rng.normal(block))
        env = gym.make_vec(
            BARGAINING, 1, game=game, horizon=9, opponents="self", complete_information=complete_information
        )
        agent, run = make_agent("optimistic", env, seed=0), [env.reset(seed=0)[0]]
        for _ in range(90):
            run.append(env.step(agent.predict(run[-1])[0])[0])
        runs.append(run)
    assert np.array_equal(*runs) != complete_information
    assert np.allclose(rs.split_bargaining_observation(run[0][0]).values, means) == complete_information


def test_draws_follow_means_and_stds():
    env = gym.make(
        BARGAINING, game=rs.StochasticGame([0, 3, -1, 0], [0, 2, 0.5, 0]), horizon=3_000, proposals=1
    )
    env.reset(seed=0)
    rewards = np.array([env.step([-1, 0, 0])[4]["rewards"] for _ in range(6_000)])[1::2]
    assert rewards.mean(axis=0) == pytest.approx([3, -1], abs=0.1)
    assert np.cov(rewards.T) == pytest.approx(np.diag([4, 0.25]), rel=0.1, abs=0.05)


def test_myopic_players_earn_equally_in_voting_games():
    env = gym.make_vec(VOTING, 4_000)
    agent, (observations, _) = make_agent("myopic", env, seed=0), env.reset(seed=0)
    for _ in range(20):
        observations, *_, info = env.step(agent.predict(observations)[0])
    assert info["cumulative_payoffs"].mean(axis=0) / 2 == pytest.approx([0.2] * 5, abs=0.012)
