"""The networks of a `CoalitionPolicy` as an agent, for any number of players and any rules."""

import copy

import torch

from rscg_agents.base import Observation
from rscg_agents.devices import limit_torch_threads, resolve_device
from rscg_agents.repeated.bayesian import StructureAgent
from rscg_agents.repeated.networks import Belief, Scorer, build_networks, score_coalitions, validate_setting
from rscg_agents.repeated.scoring import Scores
from rscg_agents.sb3.checkpoint import Checkpoint, load_weights
from rscg_env.arrays import Floats, Ints, Observations
from rscg_env.envs.access import AnyEnv, get_setting
from rscg_env.envs.repeated.env import RepeatedGameEnv


class CoalitionAgent(StructureAgent):
    """Plays the structure of highest total score: the exploration is in the bonus, not in sampling.

    It uses one thread. Its tensors are small, so more threads would mostly wait.
    """

    def __init__(self, env: AnyEnv, seed: int | None, scorer: Scorer, belief: Belief, device: str) -> None:
        if (task := get_setting(env, "task")) != RepeatedGameEnv.task:
            raise ValueError(f"CoalitionPolicy plays RSCG-v0, not {task}")
        super().__init__(env, seed)
        validate_setting(belief, self.structures, get_setting(env, "feature_count"))
        self.scorer = copy.deepcopy(scorer).to(resolve_device(device))
        self.belief = None if belief is None else copy.deepcopy(belief).to(resolve_device(device))
        self._cache: tuple[tuple[bytes, bytes | None], Scores] | None = None

    def act(self, observations: Observations) -> Ints:
        return self.act_with_features(observations, None)

    def act_with_features(self, observations: Observations, features: Observations | None) -> Ints:
        scores = self._compute_scores(observations, features)
        return self.select_structures(scores.scores.cpu().double().numpy(), scores.stds)

    def estimate(self, observation: Observation) -> Floats:
        """The believed means [..., 2**n]. A belief network gives 0 for forbidden coalitions."""
        batch = self.parse_observation(observation)
        return batch.restore_shape(self._compute_scores(batch.statistics, batch.features).means.copy())

    @torch.inference_mode()
    @limit_torch_threads(1)
    def _compute_scores(self, observations: Observations, features: Observations | None) -> Scores:
        """A benchmark asks for an estimate and then an action on one observation: one pass serves both."""
        key = observations.tobytes(), None if features is None else features.tobytes()
        if self._cache is None or self._cache[0] != key:
            self._cache = (
                key,
                score_coalitions(self.scorer, self.belief, observations, features, self.structures),
            )
        return self._cache[1]


def load_agent(env: AnyEnv, seed: int | None, checkpoint: Checkpoint, device: str) -> CoalitionAgent:
    scorer, belief = build_networks(
        **{name: value for name, value in checkpoint.policy_kwargs.items() if name != "rules"}
    )
    load_weights(
        torch.nn.ModuleDict({"scorer": scorer} | ({} if belief is None else {"belief": belief})), checkpoint
    )
    return CoalitionAgent(env, seed, scorer, belief, device)
