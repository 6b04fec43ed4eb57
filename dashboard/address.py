"""What is in view. All of it is in the URL, so any view can be shared."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

PAGES = ("battle", "agent", "index", "proof")


class Address(NamedTuple):
    """None stands for the default: the newest battle, its leader, the newest round."""

    page: str = "battle"
    battle: int | None = None
    agent: str | None = None
    round: int | None = None
    left: str | None = None
    right: str | None = None
    """With `left`, the agents in the front page's corners."""

    @classmethod
    def parse(cls, query: Mapping[str, str]) -> "Address":
        """A page or number that cannot be read is taken as left out."""
        return cls(
            page=query["page"] if query.get("page") in PAGES else PAGES[0],
            battle=_number(query.get("battle", "")),
            agent=query.get("agent"),
            round=_number(query.get("round", "")),
            left=query.get("left"),
            right=query.get("right"),
        )

    def link(self, **changes: Any) -> str:
        fields = self._replace(**changes)._asdict()
        return "?" + urlencode({name: value for name, value in fields.items() if value is not None})


def _number(text: str) -> int | None:
    # Nine digits fit the store's integer columns.
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None
