"""What the figures share: the style, a grid of panels, colours, plots of intervals, and encoding."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
lazy import pandas as pd

from rscg_env.atomic import write_atomically
from rscg_env.envs.fonts import find_font_families

type Style = dict[str, Any]  # keyword arguments of `Axes.plot`
# Consecutive agents differ in colour, dashes and marker, so that figures are legible in greyscale.
_COLOURS = (
    "#808080",
    "#0072b2",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#b2182b",
    "#332288",
    "#999933",
    "#56b4e9",
    "#000000",
)
_DASHES = ("-", (0, (5, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)))
_MARKERS = "os^Dv*PX<>h"
_MARKERS_PER_CURVE = 4
STYLE_COUNT = len(_COLOURS)
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.usetex": False,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "lines.linewidth": 1.4,
    "lines.markeredgewidth": 0,
    "legend.frameon": False,
    "legend.handlelength": 3.6,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


@contextmanager
def apply_style(texts: Iterable[str] = ()) -> Iterator[None]:
    """The context in which to draw and encode figures. Fonts are selected to cover `texts`."""
    with mpl.rc_context(_STYLE | {"font.family": find_font_families(texts)}), warnings.catch_warnings():
        # `find_font_families` has already warned about these.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@contextmanager
def create_chart(path: Path, size: tuple[float, float], names: Iterable[str]) -> Iterator[Figure]:
    """Yield a figure, and save it to `path` on exit. Fonts are selected to cover `names`."""
    suffix = path.suffix[1:].lower()
    # Text in an SVG stays text, so its viewer can draw scripts that matplotlib's font lacks.
    with apply_style([] if suffix == "svg" else names), mpl.rc_context({"svg.fonttype": "none"}):
        yield (figure := Figure(size, layout="constrained"))
        write_atomically(path, encode_figure(figure, suffix))


def create_panels(titles: Sequence[str], column_count: int, height: float = 2.7) -> tuple[Figure, list[Axes]]:
    column_count = min(column_count, len(titles))
    row_count = math.ceil(len(titles) / column_count)
    figure = Figure((min(11.0, 1.6 + 4.2 * column_count), 0.5 + height * row_count), layout="constrained")
    panels = [figure.add_subplot(row_count, column_count, index + 1) for index in range(len(titles))]
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(textwrap.fill(title, 110 // max(column_count, 2), max_lines=3))
    return figure, panels


def assign_styles(labels: Iterable[str], swept_labels: Sequence[str] = ()) -> dict[str, Style]:
    """A line style for each label. The colours of `swept_labels` go from dark to light."""
    shades = dict(
        zip(
            swept_labels,
            map(tuple, mpl.colormaps["viridis"](np.linspace(0, 0.85, len(swept_labels)))),
            strict=True,
        )
    )
    styles: dict[str, Style] = {}
    for index, label in enumerate(dict.fromkeys(labels)):
        marker = _MARKERS[index % len(_MARKERS)]
        styles[label] = {
            "color": shades.get(label, _COLOURS[index % len(_COLOURS)]),
            "linestyle": _DASHES[index % len(_DASHES)],
            "marker": marker,
            "markersize": {"*": 8.5, "s": 4.6, "D": 4.4, "o": 5.2}.get(marker, 6),  # equal apparent size
        }
    return styles


def plot_band(panel: Axes, x: ArrayLike, table: pd.DataFrame, measure: str, style: Style) -> None:
    """A column of `table` against `x`, with its interval swept_labels."""
    panel.plot(x, table[measure], markevery=_select_marker_points(panel, len(table)), **style)
    low, high = table[f"{measure}_low"], table[f"{measure}_high"]
    panel.fill_between(x, low, high, color=style["color"], alpha=0.11, linewidth=0)


def _select_marker_points(panel: Axes, point_count: int) -> slice:
    """The points that get a marker: all of a short curve, or a few that are offset from earlier curves'."""
    stride = 1 if point_count <= 12 else point_count // _MARKERS_PER_CURVE
    # Steps of the golden ratio distribute the offsets evenly.
    return slice(int(stride * ((len(panel.lines) * 0.382 + 0.9) % 1)), None, stride)


def plot_estimates(
    panel: Axes, table: pd.DataFrame, measure: str, styles: dict[str, Style], baseline: float | None = None
) -> None:
    """One row per agent in `styles`, with its estimate and interval, and a vertical line at `baseline`."""
    positions = {label: position for position, label in enumerate(styles)}
    for row in table.to_dict("records"):
        position, style = positions[row["agent"]], styles[row["agent"]]
        panel.plot(
            [row[f"{measure}_low"], row[f"{measure}_high"]], [position, position], color=style["color"]
        )
        panel.plot(row[measure], position, **style)
    if baseline is not None:
        panel.axvline(baseline, color="#222222", linewidth=0.8)
    panel.set_yticks(range(len(positions)), [shorten_label(label) for label in positions])
    panel.set_ylim(len(positions) - 0.4, -0.6)
    panel.xaxis.set_major_locator(MaxNLocator(4))


def add_legend(figure: Figure, styles: dict[str, Style]) -> None:
    labels = [shorten_label(label) for label in styles]
    max_column_count = max(1, int(figure.get_figwidth() / (0.85 + 0.068 * max(map(len, labels)))))
    row_count = math.ceil(len(labels) / max_column_count)
    column_count = math.ceil(len(labels) / row_count)
    figure.set_figheight(figure.get_figheight() + 0.2 * row_count)
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(handles, labels, loc="outside lower center", ncols=column_count)


def shorten_label(label: str, max_length: int = 40) -> str:
    """Elide the middle of a long `label`, since paths and the members of a sweep differ at the end."""
    return (
        label if len(label) <= max_length else f"{label[: max_length // 2 - 1]}…{label[-max_length // 2 :]}"
    )


def encode_figure(figure: Figure, suffix: str, dpi: int = 150) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format=suffix, dpi=dpi, metadata={"CreationDate": None} if suffix == "pdf" else None
    )
    return buffer.getvalue()
