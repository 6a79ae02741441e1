"""Rendering of the coalitions, their shares and the open proposal, as text and as an image."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rscg_env.envs.canvas import TEXT_COLOR, Canvas
from rscg_env.envs.repeated.rendering import RenderState, get_block_color, make_header_canvas
from rscg_env.games.coalitions import list_members

_MIN_WIDTH, _COLUMN_WIDTH, _HEADER_HEIGHT, _ROW_HEIGHT, _MARGIN = 560, 64, 66, 48, 16


class Negotiation(NamedTuple):
    header: RenderState  # its `groups` are the blocks, each with its value as the players know it
    shares: list[float]
    proposer: int | None  # None after the episode
    is_response_phase: bool
    proposal: int  # its coalition, or 0
    proposed_shares: list[float]

    @property
    def status(self) -> str:
        if self.proposer is None:
            return "The episode has ended"
        action = (
            "proposes" if self.proposal else "has no proposal" if self.is_response_phase else "is to propose"
        )
        return f"Player {self.header.names[self.proposer]} {action}"


def render_text(negotiation: Negotiation) -> str:
    header = negotiation.header

    def format_shares(coalition: int, shares: list[float]) -> str:
        members = (f"{header.names[player]}: {shares[player]:.0%}" for player in list_members(coalition))
        return f"{{{', '.join(members)}}}"

    lines = [f"{header.title}: {header.regret_summary}"]
    lines += [
        f"  {format_shares(block, negotiation.shares)} of {value:.4g}" for block, value in header.groups
    ]
    proposal = f" {format_shares(negotiation.proposal, negotiation.proposed_shares)}"
    return "\n".join([*lines, negotiation.status + proposal * bool(negotiation.proposal), ""])


def render_image(negotiation: Negotiation) -> NDArray[np.uint8]:
    """One row per block, then the proposal. Each player has a fixed column."""
    header, n_players = negotiation.header, len(negotiation.shares)
    width = max(_MIN_WIDTH, _COLUMN_WIDTH * (n_players + 2))
    status_y = _HEADER_HEIGHT + _ROW_HEIGHT * n_players
    canvas = make_header_canvas(header, width, status_y + 24 + _ROW_HEIGHT + _MARGIN // 2)
    column_width = (width - 2 * _MARGIN - 96) / n_players
    for row, (block, value) in enumerate(header.groups):
        y, color = _HEADER_HEIGHT + _ROW_HEIGHT * row, get_block_color(block)
        _draw_coalition(canvas, block, header.names, negotiation.shares, y, column_width, color)
        canvas.draw_text(width - _MARGIN, y + 20, f"of {value:.4g}", 14, color, "rm")
    canvas.draw_text(_MARGIN, status_y, negotiation.status, 15, max_width=width - 2 * _MARGIN)
    if proposal := negotiation.proposal:
        shares = negotiation.proposed_shares
        _draw_coalition(canvas, proposal, header.names, shares, status_y + 24, column_width, TEXT_COLOR)
    return canvas.to_array()


def _draw_coalition(
    canvas: Canvas, block: int, names: tuple[str, ...], shares: list[float], y: int, width: float, color: str
) -> None:
    """Draw a box of the column `width` for each member, with its name and share, and connect the boxes."""
    centers = {player: _MARGIN + width * (player + 0.5) for player in list_members(block)}
    canvas.draw.line((min(centers.values()), y + 20, max(centers.values()), y + 20), color, 4)
    for player, x in centers.items():
        canvas.draw.rounded_rectangle((x - width / 2 + 4, y, x + width / 2 - 4, y + 40), 8, color)
        canvas.draw_text(x, y + 12, names[player], 13, "white", "mm", max_width=width - 11)
        canvas.draw_text(x, y + 29, f"{shares[player]:.0%}", 13, "white", "mm")
