"""One attack from a data set's name to a folder of results, with its controls."""
