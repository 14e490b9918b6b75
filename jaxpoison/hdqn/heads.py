"""A Q-head: an MLP that scores one candidate, vmapped over a level's candidates."""

import flax.linen as nn
import jax
from jax import Array


class Head(nn.Module):
    """W1 relu(W2 [context || candidate]), with biases."""

    hidden: int

    @nn.compact
    def __call__(self, context: Array, candidates: Array) -> Array:
        init = nn.initializers.lecun_normal()
        shared = nn.Dense(self.hidden, name="context")(context)
        own = self.param("candidate", init, (candidates.shape[1], self.hidden))
        output = self.param("output", nn.initializers.normal(self.hidden**-0.5), (self.hidden,))
        bias = self.param("bias", nn.initializers.zeros, ())
        # Splitting W2 means that the context's half is computed once, not once a candidate.
        return jax.vmap(lambda row: nn.relu(shared + row @ own) @ output + bias)(candidates)
