"""The agents' line styles."""

import numpy as np
from matplotlib.colors import to_rgb
from scipy.spatial.distance import pdist

from rscg_bench.reports.drawing import assign_styles


def test_assign_styles_gives_ten_distinct_colours_and_markers():
    styles = assign_styles(map(str, range(10))).values()
    assert len({style["marker"] for style in styles}) == 10
    colours = np.array([to_rgb(style["color"]) for style in styles])
    assert pdist(colours).min() > 0.25
