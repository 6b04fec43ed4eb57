"""Settings: pydantic models of `battle.toml`."""
