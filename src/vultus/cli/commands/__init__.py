"""One module a command. Each imports its workflow only when it runs, so that --help stays quick."""
