"""The store: SQLite by default, Postgres or Supabase by URL."""
