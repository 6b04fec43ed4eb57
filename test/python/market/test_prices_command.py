import json

from support.prices import write_candles

from agent.cli import main


def test_json_holds_the_rows_the_range_and_the_gaps(tmp_path, capsys):
    path = write_candles(tmp_path / "BTCUSDT_1h.csv", [10.5, 11, 12, "null", 14, 15, 16.25], missing=[2])
    assert main(["prices", str(path), "--json"]) == 0
    output = capsys.readouterr()
    assert json.loads(output.out) == {
        "asset": "BTC",
        "used_by": ["fBTC", "MI4"],
        "interval": "1h",
        "rows": 5,
        "first": {"known_at": "2024-01-01T01:00:00Z", "price": 10.5},
        "last": {"known_at": "2024-01-01T07:00:00Z", "price": 16.25},
        "gaps": [{"from": "2024-01-01T02:00:00Z", "to": "2024-01-01T05:00:00Z"}],
    }
    assert "no usable price: 1, the first 'null'" in output.err


def test_the_summary_says_how_the_file_was_read(tmp_path, capsys):
    assert main(["prices", str(write_candles(tmp_path / "export.csv", [1, 2, 3]))]) == 0
    output = capsys.readouterr().out
    assert "COIN=PATH" in output and "'timestamp' is the start of a candle" in output


def test_a_missing_file_is_one_line(tmp_path, capsys):
    assert main(["prices", str(tmp_path / "BTC.csv")]) == 1
    assert capsys.readouterr().err == f"error: {tmp_path}/BTC.csv: cannot be read: No such file or directory\n"
