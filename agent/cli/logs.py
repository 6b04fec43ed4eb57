"""Sends the log to a file in the home, and its warnings to the terminal. Secrets reach neither."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import RotatingFileHandler

from agent.errors import MettleError
from agent.home import Home
from agent.text import one_line, printable, redact

_FILE_BYTES, _OLD_FILES = 10_000_000, 5


class _FileFormat(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatMessage(self, record: logging.LogRecord) -> str:
        return one_line(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return printable(redact(super().format(record)))


class _Terminal(logging.Handler):
    """One line for each record. Tracebacks go to the file alone."""

    def emit(self, record: logging.LogRecord) -> None:
        print(f"{record.levelname.lower()}: {one_line(redact(record.getMessage()))}", file=sys.stderr)


@contextmanager
def logging_to(home: Home | None) -> Iterator[None]:
    """With no home, only to the terminal."""
    handlers: list[logging.Handler] = [_Terminal(logging.WARNING)]
    if home is not None:
        try:
            home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = RotatingFileHandler(home.log_file, maxBytes=_FILE_BYTES, backupCount=_OLD_FILES, encoding="utf-8")
        except OSError as error:
            raise MettleError(f"cannot use {home.path} as the home: {error.strerror}") from error
        file.setFormatter(_FileFormat("%(asctime)sZ %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S"))
        handlers = [file, *handlers]
    logger = logging.getLogger("agent")
    previous, logger.handlers = logger.handlers, handlers
    logger.setLevel(logging.INFO)
    logging.raiseExceptions = False  # On a full disk the store's error says so, in one line.
    try:
        yield
    finally:
        logger.handlers = previous
        for handler in handlers:
            with suppress(OSError):
                handler.close()
