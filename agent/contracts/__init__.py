"""Mettle's contracts, as Python sees them: their code, their addresses, and what can be read from them."""
