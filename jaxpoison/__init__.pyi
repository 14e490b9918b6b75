from . import baselines as baselines
from . import datasets as datasets
from . import hdqn as hdqn
from . import nipa as nipa
from .errors import InputError as InputError
from .graph import gcn as gcn
from .graph.config import AttackConfig as AttackConfig
from .graph.convert import from_jraph as from_jraph
from .graph.convert import to_jraph as to_jraph
from .graph.data import Graph as Graph
from .graph.evaluation import Evaluation as Evaluation
from .graph.evaluation import accuracy as accuracy
from .graph.evaluation import evaluate as evaluate
from .graph.injection import Injection as Injection
from .graph.injection import inject as inject
from .graph.result import AttackResult as AttackResult
from .graph.statistics import Statistics as Statistics
from .graph.statistics import statistics as statistics

__version__: str
