"""Decisions: rule strategies, language models and classes of your own, behind one interface."""
