import time
from types import SimpleNamespace

import pytest
from streamlit.components.v2.component_manager import BidiComponentManager

from agent.home import Home


@pytest.fixture
def url():
    """The store of the home that the dashboard reads."""
    return Home.find().store_url


@pytest.fixture(autouse=True)
def now(monkeypatch):
    """Battles are written and pages are drawn at this one instant."""
    instant = int(time.time())
    for module in ("support.history", "dashboard.screen"):
        monkeypatch.setattr(f"{module}.time", SimpleNamespace(time=lambda: instant))
    return instant


@pytest.fixture(autouse=True)
def _no_component_search(monkeypatch):
    """Each `AppTest` would search every installed package for components, of which the dashboard uses none."""
    monkeypatch.setattr(BidiComponentManager, "discover_and_register_components", lambda *_, **__: None)
