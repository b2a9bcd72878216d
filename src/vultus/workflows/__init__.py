"""One function for each thing a user does. The API, the CLI and the server all call these."""
