"""Fixtures that every test gets."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[3] / "shared"


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    """No test sees the developer's keys, store or home."""
    for name in list(os.environ):
        if name.startswith(("METTLE_", "ANTHROPIC_", "OPENAI_", "BANKR_", "COINGECKO_", "SUPABASE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("METTLE_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def shared():
    """Real data that is not ours to ship. Tests that need it skip when it is not beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("no shared/ folder beside the checkout")
    return SHARED
