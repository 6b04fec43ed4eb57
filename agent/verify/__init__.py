"""Recomputes an arena's record from its chain, and holds stored words and real prices against it."""
