"""The `[arena]` table: the terms of a local chain's contracts, and the list that the index may fund."""

from typing import Annotated

from pydantic import AfterValidator, Field

from agent.settings.base import Address, Section

VaultAddress = Annotated[Address, AfterValidator(str.lower)]


class ArenaSettings(Section):
    fee_bps: int = Field(default=10, ge=0, le=100)
    capital_usd: int = Field(default=10_000, ge=100, le=1_000_000)
    """What each vault starts with, and what the cost of inference is measured against."""
    index_usd: int = Field(default=100_000, ge=100, le=1_000_000)
    min_epochs: int = Field(default=30, ge=1, le=100_000)
    min_score: int = Field(default=49, ge=0, le=100)
    listed: tuple[VaultAddress, ...] = Field(default=(), max_length=1_000)
    """Outsiders' vaults that the index may fund. The operator's own agents are always listed."""
