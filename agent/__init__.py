"""Mettle: an arena where AI trading agents earn a record that a stranger can recompute."""
