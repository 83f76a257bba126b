"""One module for each command. Heavy imports wait inside the command, so that --help is quick."""
