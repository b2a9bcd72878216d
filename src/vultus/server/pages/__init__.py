"""The pages. They change nothing themselves, but for a search: their forms call the REST API."""
