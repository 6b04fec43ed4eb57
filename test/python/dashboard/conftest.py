import pytest
from streamlit.components.v2.component_manager import BidiComponentManager

from agent.home import Home


@pytest.fixture
def url():
    """The store of the home that the dashboard reads."""
    return Home.find().store_url


@pytest.fixture(autouse=True)
def _no_component_search(monkeypatch):
    """Each `AppTest` would search every installed package for components, of which the dashboard uses none."""
    monkeypatch.setattr(BidiComponentManager, "discover_and_register_components", lambda *_, **__: None)
