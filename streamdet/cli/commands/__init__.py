"""A module a command. Each imports its heavy libraries when run, so that --help stays quick."""
