"""The views and reports, as SQL files."""
