"""The web app and the REST API: parse, call one workflow, present."""
