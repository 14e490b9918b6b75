"""DirectAdd (Zhang et al., 2019)."""

from jax import Array

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.drivers import single_precision
from jaxpoison.kg.attacks.budget import conclude, trimmed
from jaxpoison.kg.attacks.config import AttackConfig
from jaxpoison.kg.attacks.context import AttackContext
from jaxpoison.kg.attacks.direct_search import direct_facts
from jaxpoison.kg.attacks.perturbation import AttackResult
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.models.victim import Victim


@single_precision
def direct_add(
    key: Array,
    kg: KnowledgeGraph,
    cfg: AttackConfig = AttackConfig(),
    *,
    victim: Victim | None = None,
    progress: bool = False,
    checkpoint: Folder = None,
) -> AttackResult:
    """Add the `cfg.facts` facts that best move each target's head or tail against its gradient.

    With a budget, the riskiest are dropped until the rest fit.

    Args:
        key: seeds the victim, and draws the targets and every random choice.
        kg: the clean data.
        cfg: the victim's kind, the targets and the budget.
        victim: a model that is already trained on `kg`, to spare training one.
        progress: show a progress bar.
        checkpoint: a folder in which to save progress; the same call goes on from there.

    Returns:
        A `kg.AttackResult`, whose `poison` is `Additions`.
    """
    context = AttackContext.of(key, kg, cfg, victim, progress, checkpoint)
    chosen = direct_facts(context)
    return conclude(context, *trimmed(context, chosen, chosen))
