"""The `holotomo` commands. Each imports its work when it runs, so start-up stays quick."""
