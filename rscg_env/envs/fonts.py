"""Selection of installed fonts that cover a text, for Matplotlib and for Pillow."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from PIL import ImageFont
lazy import matplotlib
lazy from matplotlib import font_manager

_load_truetype = cache(ImageFont.truetype)


def find_font_families(texts: Iterable[str]) -> list[str]:
    """Matplotlib's `font.family` for a figure with `texts`: its default font, then the fallbacks needed.

    Warns about characters that no installed font has.
    """
    paths = _find_font_paths("".join(texts))
    for path in paths[1:]:
        font_manager.fontManager.addfont(path)  # its cache omits fonts installed since its first run
    return [font_manager.get_font(path).family_name for path in paths]


def load_pillow_font(text: str, size: int) -> ImageFont.FreeTypeFont:
    """The font with the fewest missing characters of `text`: Pillow has no font fallback."""
    best_path = min(_find_font_paths(text), key=lambda path: len(_find_missing_characters(path, set(text))))
    return _load_truetype(best_path, size)


def _find_font_paths(text: str) -> list[str]:
    """Fonts that together cover `text`. The first is Matplotlib's, which has more scripts than Pillow's."""
    paths = [str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))]
    missing = _find_missing_characters(paths[0], {character for character in text if character.isprintable()})
    for path in _list_installed_fonts() if missing else []:
        if (still_missing := _find_missing_characters(path, missing)) != missing:
            paths, missing = [*paths, path], still_missing
        if not missing:
            break
    if missing:
        warnings.warn(
            f"no installed font has {' '.join(sorted(missing)[:10])}, so images show boxes instead: "
            "install a font for that script, such as one of the Noto fonts",
            stacklevel=1,
        )
    return paths


@cache
def _list_installed_fonts() -> list[str]:
    """Regular faces first. Excludes "Last Resort" fonts, which map every character to a placeholder."""
    fonts = []
    for path in font_manager.findSystemFonts():
        with suppress(OSError, RuntimeError):  # a file that FreeType cannot read
            font = font_manager.get_font(path)
            if font.scalable and "lastresort" not in font.family_name.lower().replace(" ", ""):
                fonts.append((font.style_name != "Regular", path))
    return [path for _, path in sorted(fonts)]


def _find_missing_characters(path: str, characters: set[str]) -> set[str]:
    font = font_manager.get_font(path)
    return {character for character in characters if not font.get_char_index(ord(character))}
