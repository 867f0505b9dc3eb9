"""One module for each command. Importing one registers it."""
