"""Measure how far poisoned training data can bend a graph model."""

import lazy_loader

__version__ = "0.5.0"

# The exports are listed in __init__.pyi and load on first use, so that `--help` does not wait
# for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
