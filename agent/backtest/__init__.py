"""Plays history on the Python ledger, with the market, brains, risk, reviews and index rule of a battle."""
