from .architecture.evolution import search as search
from .architecture.front import Front as Front
from .architecture.growth import grow as grow
from .architecture.pruning import prune as prune
from .estimators.classifier import NetClassifier as NetClassifier
from .estimators.fitting import fit_files as fit_files
from .estimators.preparation import DataWarning as DataWarning
from .estimators.regressor import NetRegressor as NetRegressor
from .formats.model_file import load as load
from .formats.model_file import save as save
from .network.inputs import Inputs as Inputs
from .network.inputs import InputStage as InputStage
from .network.losses import Loss as Loss
from .network.network import Network as Network
from .tables.reader import read_table as read_table
from .training.descent import SGD as SGD
from .training.descent import Adam as Adam
from .training.divergence import DivergenceError as DivergenceError
from .training.full_batch import LBFGS as LBFGS
from .training.full_batch import AdaptiveRate as AdaptiveRate
from .training.full_batch import Rprop as Rprop
from .training.history import History as History
from .training.levenberg_marquardt import LM as LM
from .training.loop import train as train
from .training.penalties import Penalty as Penalty
from .training.perceptron import Perceptron as Perceptron

__version__: str
