"""An image of a round, for up to 100 players."""

import math

import numpy as np
from numpy.typing import NDArray

from rscg_env.envs.canvas import GRID_COLOR, PALETTE, TEXT_COLOR
from rscg_env.envs.repeated.rendering import RenderState, make_header_canvas
from rscg_env.games.coalitions import list_members
from rscg_env.solvers.teams.search import TeamSearch

_TOP, _MARGIN, _LINE_HEIGHT, _COLUMN_GAP = 68, 16, 30, 28
_PAYOFF_WIDTH, _BAR_WIDTH = 62, 64
_MAX_NAMES_PER_LINE, _MAX_LINES_PER_COLUMN = 10, 25


def render_image(state: RenderState, search: TeamSearch) -> NDArray[np.uint8]:
    """Draw a line for each team, highest payoff first: the payoff, its bar, and the members.

    The image size depends only on the names and the rules, so all frames of a video have the same size.
    """
    constraints, n_players = search.constraints, len(state.names)
    names_per_line = min(
        constraints.max_size, max(constraints.min_size, _MAX_NAMES_PER_LINE // 2), _MAX_NAMES_PER_LINE
    )
    # A large team wraps over several lines; reserve lines for the worst team size.
    line_count = max(
        n_players * math.ceil(size / names_per_line) // size
        for size in range(constraints.min_size, constraints.max_size + 1)
    )
    column_count = math.ceil(line_count / _MAX_LINES_PER_COLUMN)
    lines_per_column = math.ceil(line_count / column_count)
    cell_width = 38 if max(map(len, state.names)) <= 3 else 104
    column_width = _PAYOFF_WIDTH + _BAR_WIDTH + cell_width * names_per_line + _COLUMN_GAP
    width = max(560, column_count * column_width - _COLUMN_GAP + 2 * _MARGIN)
    canvas = make_header_canvas(state, width, _TOP + _LINE_HEIGHT * lines_per_column + _MARGIN)

    max_magnitude = max((abs(payoff) for _, payoff in state.groups), default=0) or 1
    line = 0
    for rank, (team, payoff) in enumerate(sorted(state.groups, key=lambda group: -group[1])):
        players, color = list_members(team), PALETTE[0 if rank % 2 == 0 else 5]
        for first in range(0, len(players), names_per_line):
            column, row = divmod(line, lines_per_column)
            x, y = (
                _MARGIN + column * column_width + _PAYOFF_WIDTH,
                _TOP + _LINE_HEIGHT * row + _LINE_HEIGHT / 2,
            )
            if first == 0:
                canvas.draw_text(x - 6, y, f"{payoff:.3g}", 13, TEXT_COLOR, "rm")
                bar_end = x + (_BAR_WIDTH - 10) * abs(payoff) / max_magnitude
                canvas.draw.rectangle((x, y - 5, bar_end, y + 5), GRID_COLOR if payoff >= 0 else PALETTE[1])
            for position, player in enumerate(players[first : first + names_per_line]):
                left = x + _BAR_WIDTH + cell_width * position
                canvas.draw.rounded_rectangle((left, y - 12, left + cell_width - 4, y + 12), 7, color)
                canvas.draw_text(
                    left + cell_width / 2 - 2,
                    y,
                    state.names[player],
                    13,
                    "white",
                    "mm",
                    max_width=cell_width - 9,
                )
            line += 1
    return canvas.to_array()
