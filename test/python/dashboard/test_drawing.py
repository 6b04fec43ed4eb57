"""Charts, colours, and how much a page reads."""

import re
from contextlib import closing
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import history
from support.browser import CHECKOUT
from support.pages import view

from agent.drawing import COLOURS, PALETTE_CSS
from agent.home import Home
from agent.stats import signed_percent
from agent.store.reader import SqlReader
from dashboard import charts, loaders, render
from dashboard.address import PAGES, Address

THEME = PALETTE_CSS + (CHECKOUT / "dashboard/assets/theme.css").read_text()
# Full sight, then protanopia, deuteranopia and tritanopia as Machado, Oliveira and Fernandes model them.
SIGHTS = [
    np.eye(3),
    [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.0520]],
    [[0.3673, 0.8606, -0.2280], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]],
    [[1.2555, -0.0767, -0.1788], [-0.0784, 0.9308, 0.1476], [0.0047, 0.6914, 0.3039]],
]
both_themes = pytest.mark.parametrize("theme", [0, 1], ids=["light", "dark"])


def colours(variable, theme):
    """In linear RGB."""
    pairs = re.findall(rf"--{variable}: light-dark\(#(\w+), #(\w+)\)", THEME)
    values = np.array([list(bytes.fromhex(pair[theme])) for pair in pairs]) / 255
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def oklab(colour):
    cones = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]) @ colour.clip(0, 1)
    return [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]] @ np.cbrt(cones)


@both_themes
@pytest.mark.parametrize(("variable", "least"), [("paint", 3), ("(?:text|muted|gain|loss|warn)", 4.5)])
def test_lines_and_words_have_the_contrast_that_wcag_asks(theme, variable, least):
    (panel,) = colours("panel", theme) @ [0.2126, 0.7152, 0.0722] + 0.05
    drawn = colours(variable, theme) @ [0.2126, 0.7152, 0.0722] + 0.05
    assert np.maximum(drawn / panel, panel / drawn).min() >= least


@both_themes
@pytest.mark.parametrize("sight", SIGHTS)
def test_agents_colours_stay_apart_for_colour_blind_viewers(theme, sight):
    seen = [oklab(sight @ colour) for colour in colours("paint", theme)]
    assert len(seen) == COLOURS
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 0.07  # 0.02 can just be told apart


def test_each_of_twenty_agents_has_its_own_look_and_keeps_it_on_every_page(url):
    history.write(url, 2, history.names(20))

    def looks(page, table):
        return {row.one(".name").text: row.attributes["class"] for row in page.all(f"{table} tr") if row.all(".name")}

    front = looks(view(), ".scoreboard")
    assert len(set(front.values())) == 20
    assert looks(view(page="index"), ".funding") == front
    assert view(page="agent", agent="MAX").one(".profile").attributes["class"].endswith(front["MAX"])


@given(st.lists(st.floats(-1, 1e9), min_size=1, max_size=charts.MAX_LABELS))
def test_labels_stay_inside_the_chart_in_order_and_never_overlap(ends):
    chart = charts.lines([charts.Series("", "", {0: 0.0, 1: end}) for end in ends], [0, 1], signed_percent)
    traces = sorted(chart.traces, key=lambda trace: trace.label_y)
    assert all(-1e-6 <= y <= 100 + 1e-6 for trace in traces for y in (trace.label_y, trace.end_y))
    assert all(b.label_y - a.label_y > 7 and b.end_y >= a.end_y for a, b in pairwise(traces))
    assert len({text for _, text in chart.y_ticks}) == len(chart.y_ticks) >= 2


@given(st.integers(0, 10**6), st.integers(0, 10**6))
def test_a_sample_has_both_ends_and_a_bounded_size(first, length):
    rounds = loaders.sample(first, first + length)
    assert (rounds[0], rounds[-1]) == (first, first + length)
    assert list(rounds) == sorted(set(rounds))
    assert min(length, loaders.MAX_POINTS // 2) < len(rounds) <= loaders.MAX_POINTS + 1


def test_a_page_reads_no_more_rows_of_a_longer_battle_and_fewer_when_refreshed(url):
    class Counting(SqlReader):
        count = 0

        def _fetch(self, query):
            rows = super()._fetch(query)
            self.count += len(rows)
            return rows

    def rows_read(reader, page, battle):
        reader.count = 0
        render.page(reader, Home.find(), Address(page, battle, "ZERO"), now=0)
        return reader.count

    history.write(url, 199, history.names(2))
    history.write(url, 1_500, history.names(2), id=2)
    for page in PAGES:
        with closing(Counting(url)) as reader:
            short, long, again = (rows_read(reader, page, battle) for battle in (1, 2, 2))
        assert again <= long <= short
        assert again < 200
