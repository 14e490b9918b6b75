"""Scores by which an added fact might stand out.

Each is the share of the validation facts, which are trusted, that look less suspect. Data
without any is held against its own training facts.
"""

import numpy as np

from jaxpoison._utils.memory import SCAN_OVERHEAD, require_room
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.defences.bursts import burstiness
from jaxpoison.kg.defences.moderator import MODERATOR, implausibility
from jaxpoison.kg.models.train import training_needs

FACT_BYTES = 700  # measured, with its row of the result
DETECTORS = {"implausibility": implausibility, "burstiness": burstiness}


def suspicion(kg: KnowledgeGraph) -> dict[str, np.ndarray]:
    """Each detector's score for each training fact."""
    needs = training_needs(kg, "distmult", MODERATOR, 2)
    needs["use fewer facts"] = FACT_BYTES * len(kg.train)
    require_room("the scan", needs, on_device=False, overhead=SCAN_OVERHEAD)
    return {name: detect(kg) for name, detect in DETECTORS.items()}
