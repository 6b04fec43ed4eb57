"""The folder that holds all state."""

import os
from pathlib import Path
from typing import NamedTuple

from agent.text import keep_secret

STORE_VARIABLE = "METTLE_DATABASE_URL"


class Home(NamedTuple):
    path: Path

    @classmethod
    def find(cls, option: str | Path | None = None) -> "Home":
        return cls(Path(option or os.environ.get("METTLE_HOME") or ".mettle").expanduser())

    @property
    def database_file(self) -> Path:
        return self.path / "mettle.db"

    @property
    def store_url(self) -> str:
        """A database URL holds a password, so it comes from the environment and never from a flag or a file."""
        url = os.environ.get(STORE_VARIABLE, "").strip()
        return keep_secret(url) if url else f"sqlite:///{self.database_file}"

    @property
    def has_store(self) -> bool:
        return bool(os.environ.get(STORE_VARIABLE, "").strip()) or os.path.lexists(self.database_file)

    @property
    def log_file(self) -> Path:
        return self.path / "mettle.log"

    def chain_dir(self, battle_id: int) -> Path:
        return self.path / "chains" / str(battle_id)
