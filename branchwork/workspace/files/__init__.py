"""Reading, searching and changing the files of a workspace."""
