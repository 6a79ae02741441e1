"""Names in any script are drawn with a font that has them, or with a warning."""

import io

import gymnasium as gym
import matplotlib as mpl
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure

import rscg_env as rs
from rscg_env.envs import fonts


def write_font(path, characters):
    """Each character is a bar of a distinct height."""
    glyphs = {".notdef": TTGlyphPen(None).glyph()}
    for index, character in enumerate(characters, 1):
        pen = TTGlyphPen(None)
        pen.moveTo((0, 0)), pen.lineTo((0, 300 * index)), pen.lineTo((800, 300 * index)), pen.lineTo((800, 0))
        pen.closePath()
        glyphs[f"uni{ord(character):X}"] = pen.glyph()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(character): f"uni{ord(character):X}" for character in characters})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Bars", "styleName": "Regular"})
    builder.setupOS2(), builder.setupPost()
    builder.save(path)


@pytest.fixture(autouse=True)
def mock_system_fonts(tmp_path, monkeypatch):
    """The system has one font with only 张 and 李, and one corrupt font file."""
    write_font(tmp_path / "bars.ttf", "张李")
    (tmp_path / "damaged.ttf").write_text("no font")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(path) for path in tmp_path.iterdir()])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    fonts._list_installed_fonts.cache_clear()
    yield
    fonts._list_installed_fonts.cache_clear()


def render_name(name):
    env = gym.make("rscg_env:RSCG-v0", game=rs.TableGame([0, 1], names=[name]), render_mode="rgb_array")
    env.reset(), env.step(0)
    return env.render()


def test_render_uses_font_that_covers_name():
    assert (render_name("张") != render_name("李")).any()


def test_find_font_families_covers_texts():
    assert fonts.find_font_families(["Zoé", "ε-greedy\n"]) == ["DejaVu Sans"]
    with mpl.rc_context({"font.family": fonts.find_font_families(["Ana", "张李"])}):
        figure = Figure()
        figure.suptitle("Ana, 张李")
        figure.savefig(io.BytesIO())  # warns of a missing glyph


def test_missing_character_triggers_warning():
    with pytest.warns(UserWarning, match="no installed font has 王,"):
        render_name("王")
    with pytest.warns(UserWarning, match="no installed font has 王,"):
        assert fonts.find_font_families(["张王"]) == ["DejaVu Sans", "Bars"]
