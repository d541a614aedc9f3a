"""The `onebit` command. Its modules import the library only when a command runs, to keep --help quick."""
