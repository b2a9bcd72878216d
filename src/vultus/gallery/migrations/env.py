"""Alembic's entry point; `vultus.gallery.migrate` supplies the connection and its transaction."""

from alembic import context

from vultus.gallery.migrate import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
