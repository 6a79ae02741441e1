"""Rendering of a round as text and as an image."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rscg_env.envs.canvas import GRID_COLOR, PALETTE, Canvas
from rscg_env.games.coalitions import list_members

_WIDTH, _HEADER_HEIGHT, _ROW_HEIGHT, _MARGIN = 560, 72, 36, 16


class RenderState(NamedTuple):
    names: tuple[str, ...]
    groups: list[tuple[int, float]]  # each block and its payoff
    played: int  # the number of completed rounds
    horizon: int
    regret: float
    cumulative_regret: float

    @property
    def title(self) -> str:
        return f"Round {self.played} of {self.horizon}"

    @property
    def regret_summary(self) -> str:
        return f"regret {self.regret:.4g}, so far {self.cumulative_regret:.4g}"


def get_block_color(block: int) -> str:
    return PALETTE[list_members(block)[0] % len(PALETTE)]


def render_text(state: RenderState) -> str:
    lines = [f"{state.title}: {state.regret_summary}"]
    for block, payoff in state.groups:
        names = ", ".join(state.names[player] for player in list_members(block))
        lines.append(f"  {{{names}}} earned {payoff:.4g}")
    return "\n".join(lines) + "\n"


def make_header_canvas(state: RenderState, width: int, height: int) -> Canvas:
    """A canvas with the round, the regrets and a progress bar in its top 52 pixels."""
    canvas = Canvas(width, height)
    right = width - _MARGIN
    canvas.draw_text(_MARGIN, 14, state.title, 18)
    canvas.draw_text(right, 17, state.regret_summary, 15, anchor="ra")
    canvas.draw.rectangle((_MARGIN, 48, right, 52), fill=GRID_COLOR)
    canvas.draw.rectangle(
        (_MARGIN, 48, _MARGIN + (right - _MARGIN) * state.played / state.horizon, 52), PALETTE[0]
    )
    return canvas


def render_image(state: RenderState) -> NDArray[np.uint8]:
    """One row per block. Each player has a fixed column, so consecutive frames are comparable."""
    n_players = len(state.names)
    width = max(_WIDTH, 48 * n_players + 160)
    canvas = make_header_canvas(state, width, _HEADER_HEIGHT + _ROW_HEIGHT * n_players + _MARGIN)
    right = width - _MARGIN
    column_width = (right - _MARGIN - 128) / n_players
    for row, (block, payoff) in enumerate(state.groups):
        players, y = list_members(block), _HEADER_HEIGHT + _ROW_HEIGHT * row + 14
        color = get_block_color(block)
        centers = [_MARGIN + column_width * (player + 0.5) for player in players]
        canvas.draw.line((centers[0], y, right - 124, y), fill=GRID_COLOR)
        canvas.draw.line((centers[0], y, centers[-1], y), fill=color, width=4)
        for player, x in zip(players, centers, strict=True):
            canvas.draw.rounded_rectangle(
                (x - column_width / 2 + 3, y - 14, x + column_width / 2 - 3, y + 14), 8, color
            )
            canvas.draw_text(x, y, state.names[player], 13, "white", "mm", max_width=column_width - 9)
        canvas.draw_text(right, y, f"earned {payoff:.4g}", 14, color, "rm")
    return canvas.to_array()
