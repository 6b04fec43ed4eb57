"""A pure integer model of the contracts, held equal to them to the unit by a differential test."""

from agent.ledger.evidence import Evidence
from agent.ledger.vault import Boundary, Crossing, Epoch, Outcome, Prices, Rails, Vault

__all__ = ["Boundary", "Crossing", "Epoch", "Evidence", "Outcome", "Prices", "Rails", "Vault"]
