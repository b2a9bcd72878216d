"""The store, its migrations, the search index and the audit log."""
