"""The two-layer GCN as pure functions."""

from jaxpoison.graph.models.gcn import Config, Params, Task, fit, fit_logits, init, logits

__all__ = ["Config", "Params", "Task", "fit", "fit_logits", "init", "logits"]
