"""One module for each subcommand: options in, text and an exit status out."""
