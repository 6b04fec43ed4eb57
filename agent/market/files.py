"""Finds price files, matches them to coins by name, and joins those of one coin."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from agent.errors import MettleError
from agent.market.reader import read_prices
from agent.market.series import ABSURD_FACTOR, Series, join
from agent.settings.market import COINGECKO_IDS, MarketSettings
from agent.units import format_duration

SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".json", ".zip", ".gz"})
MAX_FOLDER_ENTRIES = 50_000
NOTES_LISTED = 5

_OTHER_TICKERS = {"BTC": ("xbt", "xxbtz"), "ETH": ("xethz",)}
_DOLLAR = "(?:usd[tc]?|busd|fdusd)(?:t?perp)?"
_NOT_IN_DOLLARS = "btc|xbt|eth|bnb|eur|gbp|jpy|krw|try|brl|aud|cad|chf|inr|cny|rub"
_ANOTHER_COIN = "cash|classic|sv|gold|staked"
_NOT_PRICES = re.compile("funding|dominance|open interest")


def match_coin(path: Path, settings: MarketSettings) -> str | None:
    """The one coin that a file's name says it prices in dollars. ETHBTC and Bitcoin Cash match nothing."""
    coins = dict.fromkeys([*settings.coins, *COINGECKO_IDS])
    # A folder speaks only for files that are named by date, as in BTCUSDT/2024-01.csv.
    name = path.name if re.search("[A-Za-z]{2}", path.name.partition(".")[0]) else f"{path.parent.name} {path.name}"
    words = " ".join(re.findall("[A-Za-z0-9]+", name))
    matches = [coin for coin in coins if _names(words, coin, settings.coingecko_id(coin))]
    return matches[0] if len(matches) == 1 and not _NOT_PRICES.search(words.lower()) else None


def _names(words: str, coin: str, coingecko_id: str | None) -> bool:
    ticker = "|".join([coin, *_OTHER_TICKERS.get(coin, ())])
    name = f"{ticker}|{coingecko_id.replace('-', ' ')}" if coingecko_id else ticker
    if re.search(rf"\b(?:{name}) ?{_DOLLAR}(?![a-z])", words, re.IGNORECASE):
        return True
    # In ADA-BTC, BTC is the currency.
    is_quote = re.search(rf"\b[A-Z]{{2,5}} (?:{ticker.upper()})\b", words)
    alone = re.search(rf"\b(?:{name})(?![a-z]| (?:{_NOT_IN_DOLLARS}|{_ANOTHER_COIN})\b)", words, re.IGNORECASE)
    return bool(alone and not is_quote)


def split_coin(given: Path) -> tuple[str | None, Path]:
    """`BTC=path` as its coin and its path."""
    named = re.fullmatch(r"([A-Za-z0-9]{1,16})=(.+)", str(given))
    return (named[1].upper(), Path(named[2]).expanduser()) if named and not given.exists() else (None, given)


def load_coins(paths: Sequence[Path], settings: MarketSettings) -> tuple[dict[str, Series], list[str]]:
    """The series of each coin that an asset follows and that has files, and what the user should be told."""
    files: dict[str, dict[Path, None]] = {}
    ignored = []
    for given in paths:
        try:
            for coin, path in _matched(given, settings):
                if coin is not None and coin in settings.coins:
                    files.setdefault(coin, {})[path] = None
                else:
                    ignored.append(path.name)
        except OSError as error:
            raise MettleError(f"cannot read {given}: {error.strerror}") from error
    if not files:
        raise MettleError(
            f"no price file in {', '.join(map(str, paths))} is named for {', '.join(settings.coins)}; "
            f"name one like {settings.coins[0]}USDT_1h.csv, or pass it as {settings.coins[0]}=PATH"
        )
    notes = []
    if ignored:
        more = f" and {len(ignored) - NOTES_LISTED} more" if len(ignored) > NOTES_LISTED else ""
        notes.append(f"Not read, since no asset matches the name: {', '.join(ignored[:NOTES_LISTED])}{more}.")
    return {coin: _load(coin, list(files[coin]), notes) for coin in settings.coins if coin in files}, notes


def _matched(given: Path, settings: MarketSettings) -> Iterator[tuple[str | None, Path]]:
    coin, path = split_coin(given)
    if coin is not None and coin not in settings.coins:
        followed = {asset.symbol.upper(): asset.follows for asset in settings.assets}.get(coin, ())
        if len(followed) != 1:
            raise MettleError(f"{given}: no asset follows {coin}; the coins are {', '.join(settings.coins)}")
        coin = followed[0]
    if path.is_dir():
        yield from ((coin or match_coin(file, settings), file) for file in _files_in(path))
    elif not path.exists():
        raise MettleError(f"there is no price file or folder at {path}")
    elif coin := coin or match_coin(path, settings):
        yield coin, path
    else:
        raise MettleError(f"the name {path.name} does not say which coin it prices in dollars; pass it as COIN={path}")


def _files_in(folder: Path) -> list[Path]:
    files = []
    for count, path in enumerate(folder.rglob("*")):
        if count == MAX_FOLDER_ENTRIES:
            raise MettleError(f"{folder} holds over {MAX_FOLDER_ENTRIES:,} files; name the folder that has the prices")
        hidden = any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        if path.suffix.lower() in SUFFIXES and not hidden and path.is_file():
            files.append(path)
    return sorted(files)


def _load(coin: str, paths: Sequence[Path], notes: list[str]) -> Series:
    files = {path: read_prices(path) for path in paths}
    bars = {file.series.bar_seconds for file in files.values()}
    if len(bars) > 1:
        notes.append(f"{coin} has files of several bar lengths; only those of {format_duration(min(bars))} are used.")
        files = {path: file for path, file in files.items() if file.series.bar_seconds == min(bars)}
    problems = [f"{path.name}: {note}" for path, file in files.items() for note in file.notes]
    notes += problems[:NOTES_LISTED]
    if len(problems) > NOTES_LISTED:
        notes.append(f"{coin} has {len(problems) - NOTES_LISTED} more such notes; `mettle prices FILE` shows them.")
    # The file that goes on longest wins an overlap, since another's last candle may have been unfinished.
    joined = join(sorted((file.series for file in files.values()), key=lambda series: -series.known_at[-1]))
    series = joined.plausible()
    if absurd := len(joined.prices) - len(series.prices):
        notes.append(f"{coin}: prices not used, for jumping {ABSURD_FACTOR}-fold from those before: {absurd}.")
    return series
