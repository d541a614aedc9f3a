"""The `onebit` command. It imports the library only when a job runs, to keep --help quick."""
