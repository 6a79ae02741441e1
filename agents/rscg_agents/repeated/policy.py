"""An actor-critic policy whose action is a partition of the players."""

from typing import Any, Never

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor

from rscg_agents.repeated.agent import CoalitionAgent
from rscg_agents.repeated.networks import BeliefSize, build_networks, score_coalitions, validate_setting
from rscg_agents.repeated.posterior_scoring import PosteriorScorer, register_version_1_migration
from rscg_agents.sb3.distribution import StructureDistribution
from rscg_agents.sb3.training_config import MAX_ROLLOUT_ACTIONS
from rscg_env.envs.access import AnyEnv
from rscg_env.envs.repeated.observation import infer_player_count, split_features, split_observation
from rscg_env.games.rules import RulesLike
from rscg_env.games.structures import Structures

# High, so that the bonus does the exploring. A learned one grows until the gradient is all noise.
_INVERSE_TEMPERATURE = 12.0
_ON_POLICY_MESSAGE = "CoalitionPolicy works with PPO and A2C only"


class CoalitionPolicy(ActorCriticPolicy):
    """For `PPO(CoalitionPolicy, env)` or A2C on RSCG-v0. Its weights suit any number of players.

    It scores each coalition as its believed mean plus a bonus, and learns the bonus. A structure's logit is
    the sum of its blocks' scores. The arguments below go in `policy_kwargs`.

    Args:
        hidden: the width of the bonus network over the analytic posterior.
        belief: the `width` and `depth` of a belief network, which `rscg train` fits and PPO leaves alone.
            With None the belief is the analytic posterior, and the untrained policy plays as `bayes`.
        belief_version: the belief's architecture. `rscg train` passes 3; stored `.zip` files, which have no
            such key, hold 2.
        feature_count: the number of features per player that a belief of version 3 reads.
        rules: the env's rules, if it has any.
    """

    optional_weight_prefixes = (
        "belief.feature_encoder.",
    )  # a belief can gain features when it is fine-tuned

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        hidden: int = 24,
        belief: BeliefSize | None = None,
        belief_version: int = 2,
        feature_count: int = 0,
        rules: RulesLike = None,
        optimizer_class: type[torch.optim.Optimizer] = torch.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
        use_sde: bool = False,
        **unsupported: object,
    ) -> None:
        if not isinstance(action_space, spaces.Discrete):
            raise ValueError(f"{_ON_POLICY_MESSAGE}, on RSCG-v0's own Discrete action. Got {action_space}")
        if names := [*unsupported, *["use_sde"] * use_sde]:
            raise ValueError(
                f"CoalitionPolicy has its own networks and takes no {', '.join(names)}: size them with "
                'policy_kwargs={"hidden": 24} or {"belief": {"width": 32, "depth": 4}}'
            )
        statistics_space, feature_space = split_features(observation_space)
        self.structures = _validate_structures(statistics_space, action_space, rules)
        # A checkpoint stores this. Without `feature_count`, fine-tuning takes the env's.
        self.architecture: dict[str, Any] = {
            "hidden": hidden,
            "belief": belief,
            "belief_version": belief_version,
        }
        self.architecture |= {"feature_count": feature_count} if feature_count else {}
        super().__init__(
            observation_space,
            action_space,
            lr_schedule,
            optimizer_class=optimizer_class,
            optimizer_kwargs=optimizer_kwargs,
        )
        validate_setting(self.belief, self.structures, 0 if feature_space is None else feature_space.shape[1])

    def _build(self, lr_schedule: Schedule) -> None:
        self.scorer, self.belief = build_networks(**self.architecture)
        settings: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.scorer.parameters(), **settings)
        if isinstance(self.scorer, PosteriorScorer):
            register_version_1_migration(self.scorer, self.optimizer)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        names = "observation_space", "action_space", "lr_schedule", "optimizer_class", "optimizer_kwargs"
        inherited = super()._get_constructor_parameters()
        return (
            {name: inherited[name] for name in names} | self.architecture | {"rules": self.structures.rules}
        )

    def create_agent(self, env: AnyEnv, seed: int | None, device: str) -> CoalitionAgent:
        """An agent that plays a copy of the networks on `env`, which may have other players and rules."""
        return CoalitionAgent(env, seed, self.scorer, self.belief, device)

    @property
    def q_net(self) -> Never:
        """The first attribute that DQN reads."""
        raise ValueError(f"{_ON_POLICY_MESSAGE}. For DQN use MlpPolicy on rs.ScaledObservation(env)")

    def _evaluate_observations(self, obs: PyTorchObs) -> tuple[StructureDistribution, Tensor]:
        statistics_tensor, feature_tensor = split_features(obs)
        statistics = statistics_tensor.float().cpu().numpy()
        features = None if feature_tensor is None else feature_tensor.float().cpu().numpy()
        counts = split_observation(statistics).counts
        if (counts < 0).any() or (counts != counts.round()).any():
            raise ValueError("CoalitionPolicy needs raw observations: use VecNormalize(env, norm_obs=False)")
        scores = score_coalitions(self.scorer, self.belief, statistics, features, self.structures)
        return StructureDistribution(_INVERSE_TEMPERATURE * scores.scores, self.structures), scores.values

    def forward(self, obs: Tensor, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        if self.structures.count > MAX_ROLLOUT_ACTIONS:
            raise ValueError(
                f"cannot collect rollouts with {self.structures.count:,} actions: Stable-Baselines3 stores "
                "them as float32, which corrupts indices above 2**24. Use fewer players, or train the belief "
                "alone with `rscg train`"
            )
        distribution, values = self._evaluate_observations(obs)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions)

    def evaluate_actions(self, obs: PyTorchObs, actions: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        distribution, values = self._evaluate_observations(obs)
        return values, distribution.log_prob(actions), distribution.entropy()

    def get_distribution(self, obs: PyTorchObs) -> StructureDistribution:  # type: ignore[override]
        return self._evaluate_observations(obs)[0]

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        return self._evaluate_observations(obs)[1]


def _validate_structures(
    statistics_space: spaces.Box, action_space: spaces.Discrete, rules: RulesLike
) -> Structures:
    try:
        n_players = infer_player_count(statistics_space.shape[0])
    except ValueError as error:
        raise ValueError(f"CoalitionPolicy needs RSCG-v0's raw observations: {error}") from None
    structures = Structures(n_players, rules)
    if action_space.n != structures.count:
        raise ValueError(
            f"the env has {action_space.n} actions, not {structures.count}. If it has rules, give them to "
            'the policy too: policy_kwargs={"rules": env.unwrapped.structures.rules}'
        )
    return structures
