"""The `nmt` command: a module for each subcommand, with its options and its printing."""
