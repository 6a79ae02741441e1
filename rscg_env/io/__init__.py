"""Readers and writers of tables and TOML. `docs/files.md` describes the formats."""

from rscg_env.io.game_reader import load_game as load_game
from rscg_env.io.toml_writer import save_game as save_game
