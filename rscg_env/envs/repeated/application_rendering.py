"""The panel that an application adds to a frame: the round's scenario, with each block in its color."""

import numpy as np
from numpy.typing import NDArray

from rscg_env.envs.canvas import GRID_COLOR, TEXT_COLOR, Canvas
from rscg_env.envs.repeated.rendering import get_block_color
from rscg_env.games.applications.federated import CLASS_COUNT, FederatedGame
from rscg_env.games.applications.microgrid import MicrogridGame
from rscg_env.games.applications.routing import TRUCK_CAPACITY, RoutingGame
from rscg_env.games.coalitions import list_members
from rscg_env.games.table import StochasticGame

_WIDTH, _MIN_HEIGHT = 400, 340
_LEFT, _RIGHT, _TOP, _BOTTOM_MARGIN = 52, _WIDTH - 16, 48, 30
_MAP_RADIUS = 1.6  # three stds of a customer's location beyond the farthest center


def append_panel(
    image: NDArray[np.uint8], game: StochasticGame, blocks: list[int], scenario: int
) -> NDArray[np.uint8]:
    """`image` with the panel of `game` on its right, or unchanged if `game` is not an application."""
    if not isinstance(game, MicrogridGame | RoutingGame | FederatedGame):
        return image
    height = max(len(image), _MIN_HEIGHT)
    canvas, bottom = Canvas(_WIDTH, height), height - _BOTTOM_MARGIN
    blocks = blocks or [1 << player for player in range(game.n_players)]  # before the first round
    match game:
        case MicrogridGame():
            _draw_net_loads(canvas, bottom, game, blocks, scenario)
        case RoutingGame():
            _draw_tours(canvas, bottom, game, blocks, scenario)
        case FederatedGame():
            _draw_class_frequencies(canvas, bottom, game, blocks)
    padded = np.pad(image, ((0, height - len(image)), (0, 0), (0, 0)), constant_values=255)
    return np.hstack([padded, canvas.to_array()])


def _draw_net_loads(
    canvas: Canvas, bottom: int, game: MicrogridGame, blocks: list[int], scenario: int
) -> None:
    """One plot per block, with a line per member: homes trade while their lines have opposite signs."""
    canvas.draw_text(_LEFT, 17, f"Net load on day {game.days[scenario]}, kW", 15)
    loads = game.get_net_loads(scenario)
    limit, row_height = max(np.ceil(np.abs(loads).max()), 1), (bottom - _TOP) / len(blocks)
    xs = np.linspace(_LEFT, _RIGHT, loads.shape[1]).tolist()
    for row, block in enumerate(blocks):
        zero = _TOP + (row + 0.5) * row_height
        canvas.draw.line((_LEFT, zero, _RIGHT, zero), fill=GRID_COLOR)
        canvas.draw_text(_LEFT - 8, zero, f"±{limit:g}", 11, anchor="rm")
        for player in list_members(block):
            ys = zero - loads[player] / limit * row_height / 2
            canvas.draw.line(list(zip(xs, ys, strict=True)), fill=get_block_color(block), width=2)
    for hour in range(0, len(xs), 6):
        canvas.draw_text(xs[hour], bottom + 6, f"{hour}:00", 11, anchor="ma")


def _draw_tours(canvas: Canvas, bottom: int, game: RoutingGame, blocks: list[int], scenario: int) -> None:
    """A map of the depot, the customers and each block's shortest tour. An overloaded tour is thicker."""
    canvas.draw_text(_LEFT, 17, f"Tours on day {scenario}; thick if overloaded", 15)
    depot = np.array([_LEFT + _RIGHT, _TOP + bottom]) / 2
    scale = min(_RIGHT - _LEFT, bottom - _TOP + _BOTTOM_MARGIN) / 2 / _MAP_RADIUS
    points = depot + scale * game.locations[scenario] * (1, -1)
    for block in blocks:
        tour = game.find_tour(scenario, block)
        width = 5 if game.demands[scenario, tour].sum() > TRUCK_CAPACITY else 2
        path = np.vstack([depot, points[tour], depot])
        canvas.draw.line(path.ravel().tolist(), fill=get_block_color(block), width=width)
    canvas.draw.rectangle([*(depot - 6), *(depot + 6)], fill=TEXT_COLOR)
    for block in blocks:
        for player in list_members(block):
            x, y = points[player]
            canvas.draw.circle((x, y), 10, fill=get_block_color(block))
            canvas.draw_text(x, y, game.names[player], 12, "white", "mm")


def _draw_class_frequencies(canvas: Canvas, bottom: int, game: FederatedGame, blocks: list[int]) -> None:
    """A histogram of the digits per client, ordered by block. A bar shows its label if that differs."""
    canvas.draw_text(_LEFT, 17, "Digit frequencies, and changed labels", 15)
    assert game.features is not None
    row_height, column_width = (bottom - _TOP) / game.n_players, (_RIGHT - _LEFT) / CLASS_COUNT
    heights = game.features / game.features.max() * (row_height - 4)
    clients = [(player, get_block_color(block)) for block in blocks for player in list_members(block)]
    for row, (player, color) in enumerate(clients, 1):
        baseline = _TOP + row * row_height
        canvas.draw.line((_LEFT, baseline, _RIGHT, baseline), fill=GRID_COLOR)
        canvas.draw_text(_LEFT - 10, baseline, game.names[player], 13, color, "rs")
        for digit, label in enumerate(game.label_maps[player]):
            x = _LEFT + digit * column_width
            canvas.draw.rectangle((x + 2, baseline - heights[player, digit], x + 20, baseline), fill=color)
            if label != digit:
                canvas.draw_text(x + 22, baseline - 2, str(label), 10, anchor="ls")
    for digit in range(CLASS_COUNT):
        canvas.draw_text(_LEFT + digit * column_width + 11, bottom + 6, str(digit), 12, anchor="ma")
