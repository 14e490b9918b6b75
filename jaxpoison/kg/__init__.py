"""Knowledge graphs: their embedding models, and what every attack on them shares."""

from jaxpoison.effects import Effect
from jaxpoison.kg.additions import Additions, AttackResult
from jaxpoison.kg.config import AttackConfig
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.evaluation import Evaluation, evaluate
from jaxpoison.kg.ranking import Ranks, rank
from jaxpoison.kg.scorer import Scorer
from jaxpoison.kg.scoring import MODELS
from jaxpoison.kg.training import fit
from jaxpoison.kg.victim import Training, Victim

__all__ = [
    "MODELS",
    "Additions",
    "AttackConfig",
    "AttackResult",
    "Effect",
    "Evaluation",
    "KnowledgeGraph",
    "Ranks",
    "Scorer",
    "Training",
    "Victim",
    "evaluate",
    "fit",
    "rank",
]
