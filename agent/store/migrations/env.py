"""Alembic's entry point, which `migrate` hands a connection."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
