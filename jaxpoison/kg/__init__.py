"""Knowledge graphs: their embedding models, and what every attack on them shares."""

from jaxpoison.base import Effect
from jaxpoison.kg.attacks.config import AttackConfig
from jaxpoison.kg.attacks.context import AttackContext
from jaxpoison.kg.attacks.perturbation import Additions, AttackResult, FactPerturbation
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.evaluation import Evaluation, evaluate
from jaxpoison.kg.models.custom import Scorer
from jaxpoison.kg.models.ranking import Ranks, rank
from jaxpoison.kg.models.scoring import MODELS
from jaxpoison.kg.models.train import fit
from jaxpoison.kg.models.victim import Training, Victim

__all__ = [
    "MODELS",
    "Additions",
    "AttackConfig",
    "AttackContext",
    "AttackResult",
    "Effect",
    "Evaluation",
    "FactPerturbation",
    "KnowledgeGraph",
    "Ranks",
    "Scorer",
    "Training",
    "Victim",
    "evaluate",
    "fit",
    "rank",
]
