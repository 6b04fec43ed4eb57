"""What commands tell a newcomer to do next."""

import shlex

from support.commands import mettle, refusal
from support.prices import write_market


def test_the_check_suggested_after_a_replay_holds_the_marks_against_its_prices(tmp_path):
    write_market(tmp_path / "my prices")
    last_line = mettle("run", "--prices", tmp_path / "my prices", "--rounds", 2).out.splitlines()[-1]
    _, *words = shlex.split(last_line.removeprefix("Check it:"))
    assert "3 marks match the real prices" in mettle(*words).out


def test_a_folder_given_to_prices_is_named_as_one(tmp_path):
    assert "is a folder; name one file in it" in refusal("prices", tmp_path)


def test_a_narrow_board_keeps_its_title_on_one_line():
    assert "final results after 1 round, net of fees" in mettle("run", "--preset", "duel", "--rounds", 1).out


def test_ending_a_battle_that_never_played_says_that_it_ended():
    mettle("battle", "start")
    assert "Ended battle 1" in mettle("battle", "end").out
