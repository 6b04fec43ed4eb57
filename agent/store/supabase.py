"""Reads the store through Supabase's API, with only the publishable key."""

import re
from base64 import urlsafe_b64decode
from collections.abc import Callable, Sequence
from typing import Any

import httpx
from postgrest import APIError
from sqlalchemy import Column, Double, Integer
from supabase import ClientOptions, SupabaseException, create_client

from agent.store.engines import StoreError
from agent.store.query import Query, Reader, Row
from agent.store.types import Amount
from agent.text import one_line, redact

TIMEOUT_SECONDS = 5.0
_PAGE_ROWS = 1_000
_NO_SUCH_TABLE = "PGRST205"
_PLAIN_WORDS = re.compile(r"(?!null$|true$|false$)[a-z][\w ]*", re.IGNORECASE)


class SupabaseReader(Reader):
    """A project that no runner has written to yet reads as empty."""

    def __init__(self, url: str, key: str) -> None:
        if not (key.isascii() and key.isprintable()):
            raise StoreError("SUPABASE_PUBLISHABLE_KEY has a character that no key has; copy it again")
        if _is_secret(key):
            raise StoreError("SUPABASE_PUBLISHABLE_KEY holds a secret key, which can write; use the publishable key")
        self._http = httpx.Client(timeout=TIMEOUT_SECONDS)
        try:
            self._client = create_client(url, key, ClientOptions(httpx_client=self._http))
        except (SupabaseException, ValueError):
            self.close()
            raise StoreError("SUPABASE_URL should look like https://PROJECT.supabase.co") from None
        self._longest_page = 0

    def _fetch(self, query: Query) -> list[Row]:
        # Rows are kept by key: one that the runner adds between two pages pushes another into both.
        found: dict[tuple[object, ...], Row] = {}
        offset = 0
        while query.limit is None or len(found) < query.limit:
            page = self._page(query, offset, min(_PAGE_ROWS, query.limit - len(found)) if query.limit else _PAGE_ROWS)
            offset += len(page)
            found.update((tuple(row[name] for name in query.descending), row) for row in page)
            # A project sets its own cap and cuts a page without a word, so a short page is the last only if the
            # project has been seen to send a longer one.
            if not page or len(page) < self._longest_page:
                break
            self._longest_page = len(page)
        readers = {name: _value_reader(query.table.c[name]) for name in query.columns}
        return [
            {name: None if row[name] is None else read(row[name]) for name, read in readers.items()}
            for row in found.values()
        ]

    def _page(self, query: Query, offset: int, size: int) -> list[Any]:
        request = self._client.table(query.table.name).select(*dict.fromkeys([*query.columns, *query.descending]))
        for name, value in query.where.items():
            request = request.filter(name, *_equality(value))
        for name, values in query.among.items():
            request = request.filter(name, "in", _list(values))
        for name, value in query.at_least.items():
            request = request.gte(name, _text(value))
        for name, value in query.at_most.items():
            request = request.lte(name, _text(value))
        for name, descending in query.descending.items():
            request = request.order(name, desc=descending, nullsfirst=False if query.table.c[name].nullable else None)
        try:
            # The page asks again in a moment anyway, and the client's retries would freeze it for seven seconds.
            rows = request.range(offset, offset + size - 1).retry(False).execute().data
        except APIError as error:
            if error.code == _NO_SUCH_TABLE:
                return []
            raise _failure(f"{error.message} ({error.code})") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _failure(str(error) or type(error).__name__) from None
        if not isinstance(rows, list):
            raise _failure("the answer is not a list of rows; check SUPABASE_URL")
        return rows

    def close(self) -> None:
        self._http.close()


def _is_secret(key: str) -> bool:
    """New keys say so in their prefix. The older ones are JWTs, which name their role."""
    if key.startswith("eyJ") and key.count(".") == 2:
        try:
            return b"service_role" in urlsafe_b64decode(key.split(".")[1] + "==")
        except ValueError:
            raise StoreError("SUPABASE_PUBLISHABLE_KEY is not a whole key; copy it again") from None
    return key.startswith("sb_secret_")


def _failure(cause: str) -> StoreError:
    return StoreError(one_line(redact(f"cannot read the store through Supabase: {cause}")))


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _equality(value: object) -> tuple[str, str]:
    """`eq` makes the best use of an index but has no quoting, so text that may pass for something else is a list."""
    if value is None:
        return "is", "null"
    if isinstance(value, str) and not _PLAIN_WORDS.fullmatch(value):
        return "in", _list([value])
    return "eq", _text(value)


def _list(values: Sequence[object]) -> str:
    """The client's own `in_` does not escape quotes or backslashes."""
    items = (
        '"' + re.sub(r'(["\\])', r"\\\1", value) + '"' if isinstance(value, str) else _text(value) for value in values
    )
    return f"({','.join(items)})"


def _value_reader(column: Column[Any]) -> Callable[[Any], Any]:
    """Amounts arrive as text, and JSON does not tell 1.0 from 1."""
    if isinstance(column.type, Amount | Integer):
        return int
    return float if isinstance(column.type, Double) else lambda value: value
