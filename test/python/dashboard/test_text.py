"""Text from users and models is shown letter for letter."""

import pytest
from support import history
from support.pages import view

from dashboard.address import PAGES

TEXTS = [
    "In at $2,950, out by $3,100 **now** ![x](y.png)",
    "\"'><img src=x> &amp; </script> {{ 7*7 }} :smile: a  b|c?d=e&f#g",
]


@pytest.mark.parametrize("text", TEXTS)
def test_every_stored_word_stays_text_on_every_page(url, text):
    name = f"name {text}"
    history.write(url, 4, [name, "MAX"], notes=[f"note {text}"], network=f"network {text}")
    history.change(url, "agents", {"name": name}, brain=f"brain {text}", avatar="<img>")
    history.change(url, "decisions", {}, rationale=f"why {text}", adjustments=[f"cut {text}"], model=f"model {text}")
    history.change(url, "reviews", {}, reasoning=f"review {text}", warnings=[f"warning {text}"])
    for kind in ("taunt", "commentary"):
        history.change(url, "messages", {"kind": kind}, text=f"{kind} {text}")
    expected = {
        "battle": ("brain", "why", "taunt", "commentary"),
        "agent": ("brain", "why", "cut", "review", "warning"),
        "index": (),
        "proof": ("why", "cut", "model"),
    }
    for page in PAGES:
        shown = view(page=page, agent=name)
        said = {element.raw_text for element in shown.all(".said")}
        assert {f"{label} {text}" for label in ("name", "note", *expected[page])} <= said
        assert not shown.all("img") + shown.all("script")
        assert shown.link("Agent")["agent"] == name
    front = view()
    assert name in [option.raw_text for option in front.all("option")]
    assert name in [tag.attributes["title"] for tag in front.all(".tag")]


@pytest.mark.parametrize("text", TEXTS)
def test_an_error_that_quotes_the_address_quotes_it_exactly(url, text):
    history.write(url, rounds=1)
    assert view(page="agent", agent=text).one(".notice .said").raw_text == text


def test_a_name_cannot_turn_the_line_backwards(url):
    history.write(url, 1, ["a\u202eb"])
    assert view().texts(".scoreboard .name") == ["a\\u202eb"]
