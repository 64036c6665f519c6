"""The command line. Each subcommand imports its implementation only when it runs."""
