"""SQL over a dump: its tables, and a database that can only be read."""
