"""DirectAdd (Zhang et al., 2019)."""

from jax import Array

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.drivers import driver
from jaxpoison.kg.attacks.budget import conclude, trimmed
from jaxpoison.kg.attacks.config import AttackConfig
from jaxpoison.kg.attacks.context import AttackContext
from jaxpoison.kg.attacks.direct_search import direct_facts
from jaxpoison.kg.attacks.perturbation import AttackResult
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.models.victim import Victim


@driver
def direct_add(
    key: Array,
    kg: KnowledgeGraph,
    cfg: AttackConfig = AttackConfig(),
    *,
    victim: Victim | None = None,
    progress: bool = False,
    checkpoint: Folder = None,
) -> AttackResult:
    """The `cfg.facts` facts that best pull each target's head or tail against its gradient."""
    context = AttackContext.of(key, kg, cfg, victim, progress, checkpoint)
    chosen = direct_facts(context)
    return conclude(context, *trimmed(context, chosen, chosen))
