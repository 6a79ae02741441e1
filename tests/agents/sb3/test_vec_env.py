import gymnasium as gym
import numpy as np
import pytest

from rscg_agents import make_sb3_env

RSCG = "rscg_env:RSCG-v0"


@pytest.mark.parametrize(
    "id", [id for id, spec in gym.registry.items() if "rscg_env" in str(spec.entry_point)]
)
def test_make_sb3_env_runs_every_registered_id(id):
    env = make_sb3_env(f"rscg_env:{id}", 2, seed=0, horizon=2)
    first = env.reset()
    step_count = 2 * (2 * env.get_attr("proposals")[0] if "Bargaining" in id else 1)  # two phases a proposal
    for _ in range(step_count):
        observations, _, dones, infos = env.step(np.array([env.action_space.sample() for _ in range(2)]))
    assert dones.all() and get_shapes(observations) == get_shapes(first)
    assert [info["episode"]["l"] for info in infos] == [step_count] * 2
    assert all(info["terminal_observation"] in env.observation_space for info in infos)


def test_set_options_rejects_reset_options():
    env = make_sb3_env(RSCG, 4)
    env.set_options([{}] * 4)
    for options in ({"n_players": 3}, [{}, {}, {}, {"n_players": 3}]):
        with pytest.raises(ValueError, match="give them to make_sb3_env"):
            env.set_options(options)


def get_shapes(observations):
    parts = observations.values() if isinstance(observations, dict) else [observations]
    return [part.shape for part in parts]


@pytest.fixture
def register_id():
    def register_user_id(entry_point, **spec):
        gym.register("UserRSCG-v0", entry_point, **spec)
        return "UserRSCG-v0"

    yield register_user_id
    del gym.registry["UserRSCG-v0"]


def make_doubled_env(**options):
    return gym.wrappers.TransformReward(gym.make(RSCG, **options), lambda reward: 2 * reward)


def test_make_sb3_env_plays_user_id_on_same_games(register_id):
    native, user = (make_sb3_env(id, 2, 0, horizon=3) for id in (RSCG, register_id(make_doubled_env)))
    np.testing.assert_array_equal(native.reset(), user.reset())
    for action in range(5):
        expected, actual = (env.step(np.array([action, 7])) for env in (native, user))
        np.testing.assert_array_equal(actual[0], expected[0])
        np.testing.assert_array_equal(actual[1], 2 * expected[1])
        assert [info.keys() for info in actual[3]] == [info.keys() for info in expected[3]]
    assert user.get_attr("split", 1) == ["train"]


def test_make_sb3_env_selects_training_split_by_default(register_id):
    assert make_sb3_env(RSCG).get_attr("split") == ["train"]
    assert make_sb3_env(RSCG, split="test").get_attr("split") == ["test"]
    assert make_sb3_env(register_id(make_doubled_env, kwargs={"split": "test"})).get_attr("split") == ["test"]


def test_make_sb3_env_reports_truncation():
    env = make_sb3_env(RSCG, 2, seed=0, max_episode_steps=1)
    env.reset()
    _, _, dones, infos = env.step(np.zeros(2, int))
    assert dones.all() and all(info["TimeLimit.truncated"] for info in infos)


def test_seed_applies_to_next_reset_only():
    env = make_sb3_env(RSCG, 4, seed=0, copies_per_game=2)
    values = []
    for seed in 0, None, 0:
        env.seed(seed)
        env.reset()
        values.append([game.means[-1] for game in env.get_attr("game")])
    assert values[0] == values[2] != values[1]
    assert values[0][0] == values[0][1] != values[0][2] == env.get_attr("game", [3])[0].means[-1]
