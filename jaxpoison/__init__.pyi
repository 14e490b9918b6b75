from . import baselines as baselines
from . import datasets as datasets
from . import hdqn as hdqn
from . import kg as kg
from . import nipa as nipa
from . import rata as rata
from .errors import InputError as InputError
from .evaluation import evaluate as evaluate
from .graph import gcn as gcn
from .graph.config import AttackConfig as AttackConfig
from .graph.convert import from_jraph as from_jraph
from .graph.convert import to_jraph as to_jraph
from .graph.data import Graph as Graph
from .graph.evaluation import Evaluation as Evaluation
from .graph.evaluation import accuracy as accuracy
from .graph.injection import Injection as Injection
from .graph.injection import inject as inject
from .graph.result import AttackResult as AttackResult
from .graph.statistics import Statistics as Statistics
from .graph.statistics import statistics as statistics
from .io.victims import load_victim as load_victim
from .io.victims import save_victim as save_victim
from .kg.data import KnowledgeGraph as KnowledgeGraph

__version__: str
