"""Prices: files, a simulated market and live feeds, behind one interface."""
