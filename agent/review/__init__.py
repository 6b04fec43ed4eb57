"""Agents that review their own trading and rewrite their own parameters, and the announcer who narrates it."""
