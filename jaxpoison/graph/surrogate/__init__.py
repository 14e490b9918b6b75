"""The linear model that attacks refit in place of the victim."""
