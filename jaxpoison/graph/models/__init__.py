"""Node classifiers, and training them."""
