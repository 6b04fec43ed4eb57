"""The HTML report."""

import os
import subprocess

import numpy as np
import pytest
from support.browser import chromium
from support.commands import METTLE

from agent.backtest import charts
from agent.units import HOUR, Grid

NAME = '<img src=x onerror="alert(1)"> & {{ 7*7 }}'
GRID = Grid(0, HOUR)


def curve(values):
    return charts.Curve("One", "plain", np.arange(1.0, len(values) + 1), np.array(values, float))


def heights(chart):
    return [float(point.split(",")[1]) for point in chart.lines[0].points.split()]


def test_a_browser_shows_it_with_nothing_from_elsewhere_and_names_as_text(backtest, config, tmp_path):
    a, b = (config(f"[[agents]]\nname = '{NAME}'\nstrategy = '{s}'", f"{s}.toml") for s in ("momentum", "breakout"))
    found = backtest("--compare", a, b, "--report", tmp_path / "report.html")
    url, asked, colours = (tmp_path / "report.html").as_uri(), [], set()

    with chromium() as browser:
        for theme, width in (("light", 1280), ("dark", 375)):
            page = browser.new_page(color_scheme=theme, viewport={"width": width, "height": 800})
            page.on("request", lambda request: asked.append(request.url))
            page.goto(url)
            text = page.inner_text("body")
            assert "not a live record" in text
            assert NAME in text
            assert f"{found['agents'][0]['return_bps']:+,.0f} bps" in text
            assert page.locator("img, script, link").count() == 0
            assert page.locator("polyline").first.bounding_box()["width"] > width / 2
            assert page.evaluate("document.documentElement.scrollWidth") == width
            colours.add(page.evaluate("getComputedStyle(document.body).color"))

    assert asked == [url, url]
    assert len(colours) == 2


def test_one_round_in_cash_still_makes_a_report(backtest, config, tmp_path):
    backtest("--config", config('[[agents]]\nname = "Idle"'), "--rounds", 1, "--report", tmp_path / "report.html")

    page = (tmp_path / "report.html").read_text()
    assert "1 round of 4h" in page
    assert "nan" not in page


def test_a_report_that_cannot_be_written_is_an_error(refusal, tmp_path):
    (tmp_path / "report.html").mkdir()

    assert "cannot write" in refusal("--rounds", 2, "--report", tmp_path / "report.html")


def test_the_report_is_written_though_nobody_reads_the_tables(tmp_path):
    command = [METTLE, "backtest", "--rounds", "2", "--json", "--report", "report.html"]
    reading, writing = os.pipe()
    os.close(reading)  # As `head` does once it has had enough.

    with os.fdopen(writing, "w") as pipe:
        subprocess.run(command, cwd=tmp_path, stdout=pipe, env=os.environ | {"PYTHONUNBUFFERED": "1"})

    assert "2 rounds of 4h" in (tmp_path / "report.html").read_text()


def test_a_long_line_is_thinned_but_keeps_a_crash_of_one_round():
    values = np.ones(100_000)
    values[54_321] = 0.5

    drawn = heights(charts.returns([curve(values)], GRID))

    assert len(drawn) <= 2 * charts.SPANS + 2
    assert drawn.count(100) == 1


@pytest.mark.parametrize(
    "values", [[1, 1], [1, 1.5, 0.9], [1, 4.9], [1, 5.1], [1, 0], [1, 1e-12], [1, 2_000], [1, 1e15]]
)
def test_any_range_of_prices_fits_the_plot_with_two_marks_or_more(values):
    chart = charts.returns([curve(values)], GRID)

    assert len({text for _, text in chart.y_ticks}) == len(chart.y_ticks) >= 2
    assert all(0 <= y <= 100 for y in (*heights(chart), *(y for y, _ in chart.y_ticks)))
