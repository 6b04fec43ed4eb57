"""What Supabase's API may do with each table. Set afresh after every migration on Postgres."""

from sqlalchemy import Connection, text

from agent.store.tables import PUBLIC, metadata


def restrict_access(db: Connection) -> None:
    """Let the publishable key read the public tables, and do nothing else.

    Older Supabase projects grant everything on each new table, so rights are revoked as well as given. Plain Postgres
    lacks the API's roles. Row security does not bind the tables' owner, which is who the runner connects as.
    """
    roles = db.scalars(text("SELECT rolname FROM pg_roles WHERE rolname IN ('anon', 'authenticated')")).all()
    everyone = ", ".join(["PUBLIC", *roles])
    statements = []
    for name in [*metadata.tables, "alembic_version"]:
        statements += [f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY", f"REVOKE ALL ON {name} FROM {everyone}"]
        statements.append(f"DROP POLICY IF EXISTS spectators ON {name}")
    for table in metadata.tables.values():
        if (counter := table.autoincrement_column) is not None:
            statements.append(f"REVOKE ALL ON SEQUENCE {table.name}_{counter.name}_seq FROM {everyone}")
    for table in PUBLIC:
        statements.append(f"CREATE POLICY spectators ON {table.name} FOR SELECT USING (true)")
        if "anon" in roles:
            statements.append(f"GRANT SELECT ON {table.name} TO anon")
    statements.append("NOTIFY pgrst, 'reload schema'")
    db.exec_driver_sql("; ".join(statements))
