"""Frames: each state's queries so far, against its share of the budget."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rscg_env.arrays import Floats, Ints
from rscg_env.envs.canvas import GRID_COLOR, PALETTE, TEXT_COLOR, Canvas

_MAX_STATES = 12
_WIDTH, _TOP, _LINE_HEIGHT, _BAR_LEFT, _BAR_LENGTH = 640, 76, 28, 140, 360


class RenderState(NamedTuple):
    player: str
    states: tuple[str, ...]
    state: int
    shares: Floats
    counts: Ints
    step: int
    horizon: int
    queries: int
    width: float
    interval: tuple[float, float] | None  # None until the policy may observe it


def render_text(frame: RenderState) -> str:
    states = _select_states(frame)
    name_width = max(len(frame.states[state]) for state in states)
    lines = [
        f"{'>' if state == frame.state else ' '} state {frame.states[state]:<{name_width}}  "
        f"{_format_count(frame, state)}"
        for state in states
    ]
    return "\n".join([*_format_heading(frame), *lines, _format_legend(frame)]) + "\n"


def render_image(frame: RenderState) -> NDArray[np.uint8]:
    states = _select_states(frame)
    bottom = _TOP + _LINE_HEIGHT * len(states)
    canvas = Canvas(_WIDTH, bottom + 36)
    for line, text in enumerate(_format_heading(frame)):
        canvas.draw_text(16, 14 + 26 * line, text, size=16 - 2 * line, max_width=_WIDTH - 32)
    target_counts = frame.shares * frame.queries
    scale = _BAR_LENGTH / np.maximum(target_counts, frame.counts).max(initial=1)
    for line, state in enumerate(states):
        top, is_current = _TOP + _LINE_HEIGHT * line, state == frame.state
        color = PALETTE[1] if is_current else PALETTE[0]
        label = f"{'▶ ' if is_current else ''}state {frame.states[state]}"
        canvas.draw_text(
            _BAR_LEFT - 10,
            top + 10,
            label,
            color=color if is_current else TEXT_COLOR,
            anchor="rm",
            max_width=120,
        )
        canvas.draw.rectangle(
            (_BAR_LEFT, top, _BAR_LEFT + scale * target_counts[state], top + 20), fill=GRID_COLOR
        )
        if frame.counts[state]:
            canvas.draw.rectangle(
                (_BAR_LEFT, top + 5, _BAR_LEFT + scale * frame.counts[state], top + 15), fill=color
            )
        canvas.draw_text(_WIDTH - 16, top + 10, _format_count(frame, state), size=12, anchor="rm")
    canvas.draw_text(16, bottom + 8, _format_legend(frame), size=12)
    return canvas.to_array()


def _select_states(frame: RenderState) -> list[int]:
    """Return the current state and the states with the largest shares, in ascending order."""
    importance = frame.shares + (np.arange(len(frame.shares)) == frame.state)
    return sorted(np.argsort(-importance, kind="stable")[:_MAX_STATES].tolist())


def _format_heading(frame: RenderState) -> tuple[str, str]:
    progress = (
        f"step {frame.step:,} of {frame.horizon:,}, {frame.counts.sum():,} of {frame.queries:,} queries"
    )
    interval = "[{:.4g}, {:.4g}]".format(*frame.interval) if frame.interval else "shown at the end"
    return f"Player {frame.player}: {progress}", f"Interval {interval}, width {frame.width:.4g}"


def _format_count(frame: RenderState, state: int) -> str:
    return f"{frame.counts[state]:,} / {frame.shares[state] * frame.queries:,.0f}"


def _format_legend(frame: RenderState) -> str:
    omitted_count = len(frame.states) - _MAX_STATES
    return "Queries spent / the state's share of the budget" + (
        f"; {omitted_count:,} more states" * (omitted_count > 0)
    )
