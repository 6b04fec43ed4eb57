"""Agents that review their own trading and rewrite their own parameters, and the announcer who narrates it."""

from agent.review.learner import Learner
from agent.review.records import Archive, MemoryArchive, Public, Review, ReviewStatus, RoundResult

__all__ = ["Archive", "Learner", "MemoryArchive", "Public", "Review", "ReviewStatus", "RoundResult"]
