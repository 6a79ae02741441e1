"""A count-based exploration bonus in the training reward of RSCG-v0."""

import numpy as np
from gymnasium.spaces import Discrete
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, unwrap_vec_normalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from rscg_env import checks
from rscg_env.arrays import Floats, Ints
from rscg_env.envs.access import get_setting
from rscg_env.envs.repeated.observation import make_statistics_space, split_features, split_observation
from rscg_env.games.coalitions import get_coalition_sizes
from rscg_env.wrappers.scaled import PRIOR_COUNT


class BonusReward(VecEnvWrapper):
    """Adds an exploration bonus to the reward, so that an algorithm with `gamma=0` learns to explore.

    Each played block adds scale · std · √(size · fraction of the time left) / (2 · count + 1). `std` is that
    of the game's true means per √size, so the wrapper is for training only. A checkpoint does not record it.

    Args:
        venv: RSCG-v0 from `make_sb3_env`. Other wrappers go outside this one.
        scale: the bonus of an unobserved coalition at the start, in standard deviations. The default was
            chosen on validation games of NDCS and roles with 5 players.
    """

    def __init__(self, venv: VecEnv, scale: float = 2.1) -> None:
        if not isinstance(venv, VecEnv) or get_setting(venv, "task") != "rscg":
            raise ValueError(f"BonusReward wraps RSCG-v0 from make_sb3_env, got {venv}")
        self._structures = get_setting(venv, "structures")
        raw_spaces = make_statistics_space(self._structures.n_players), Discrete(self._structures.count)
        is_normalized = unwrap_vec_normalize(venv) is not None
        if is_normalized or (split_features(venv.observation_space)[0], venv.action_space) != raw_spaces:
            raise ValueError("BonusReward needs raw observations and actions: put other wrappers outside it")
        super().__init__(venv)
        self.scale = checks.validate_real("scale", scale, 0.0)
        self._sizes = get_coalition_sizes(self._structures.n_players)

    def reset(self) -> VecEnvObs:
        self._statistics = split_observation(observations := self.venv.reset())  # type: ignore[arg-type]
        self._payoff_stds = self._compute_payoff_stds()
        return observations

    def step_async(self, actions: Ints) -> None:
        self._actions = actions
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        blocks = self._structures.blocks(self._actions)  # padded with the empty coalition, of size 0
        counts = np.take_along_axis(self._statistics.counts, blocks, 1)
        uncertainties = (np.sqrt(self._sizes[blocks]) * PRIOR_COUNT / (counts + PRIOR_COUNT)).sum(1)
        bonuses = self.scale * self._payoff_stds * np.sqrt(self._statistics.time_left) * uncertainties
        self._statistics = split_observation(observations)  # type: ignore[arg-type]
        if dones.any():
            self._payoff_stds = self._compute_payoff_stds()
        return observations, rewards + bonuses.astype(rewards.dtype), dones, infos

    def _compute_payoff_stds(self) -> Floats:
        """The std per √size of the allowed coalitions' means around the mean per member, [envs]."""
        coalitions = np.flatnonzero(self._structures.allowed)
        means = np.array([game.means[coalitions] for game in self.venv.get_attr("game")])
        sizes = self._sizes[coalitions]
        residuals = means - sizes * means.sum(1, keepdims=True) / sizes.sum()
        return np.asarray(np.sqrt((residuals**2 / sizes).mean(1)))
