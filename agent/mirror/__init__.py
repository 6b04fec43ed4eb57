"""Copies an agent's traded legs into its own Bankr wallet on Base. Nothing here touches the on-chain record."""

from agent.mirror.mirror import Mirror

__all__ = ["Mirror"]
