"""A drawing surface for `rgb_array` frames."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from rscg_env.envs.fonts import load_pillow_font

TEXT_COLOR, GRID_COLOR = "#1f2933", "#cbd2d9"
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#b3569a", "#b8860b", "#5d4fb0", "#3d8fa8", "#6b6b6b")
_MAX_TEXT_LENGTH = 200


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self._image = Image.new("RGB", (width, height), "white")
        self.draw = ImageDraw.Draw(self._image)

    def draw_text(
        self,
        x: float,
        y: float,
        text: str,
        size: int = 14,
        color: str = TEXT_COLOR,
        anchor: str = "la",
        max_width: float = np.inf,
    ) -> None:
        """Draw `text`, truncated with an ellipsis to `max_width` pixels."""
        text = text[:_MAX_TEXT_LENGTH]
        font = load_pillow_font(text, size)
        while len(text) > 1 and font.getlength(text) > max_width:
            text = text[:-2] + "…"
        self.draw.text((x, y), text, fill=color, font=font, anchor=anchor)

    def to_array(self) -> NDArray[np.uint8]:
        """The image, [height, width, 3]."""
        return np.array(self._image)
