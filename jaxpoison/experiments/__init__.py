"""One command, from a data set's name to a folder of results."""
