"""Scenario games whose payoffs come from measured data or from an optimization problem."""

from rscg_env.games.applications.base import ApplicationGame
from rscg_env.games.applications.federated import FederatedGame
from rscg_env.games.applications.microgrid import MicrogridGame
from rscg_env.games.applications.routing import RoutingGame

APPLICATIONS: dict[str, type[ApplicationGame]] = {
    "microgrid": MicrogridGame,
    "routing": RoutingGame,
    "federated": FederatedGame,
}
