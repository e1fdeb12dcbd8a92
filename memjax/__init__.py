"""A differentiable neural computer that explains itself by what it read.

The names in `__all__` are the public interface. Each loads on first use, so that importing the
package does not import JAX.
"""

from typing import TYPE_CHECKING

from runjax.lazy import on_first_use

if TYPE_CHECKING:
    from memjax.bench.config import BenchConfig as BenchConfig
    from memjax.bench.suite import benchmark as benchmark
    from memjax.classifier import Classifier as Classifier
    from memjax.classifier import Explanation as Explanation
    from memjax.dnc.addressing import FULL as FULL
    from memjax.dnc.addressing import SIMPLIFIED as SIMPLIFIED
    from memjax.dnc.addressing import Addressing as Addressing
    from memjax.dnc.config import DNCConfig as DNCConfig
    from memjax.dnc.core import DNCState as DNCState
    from memjax.dnc.core import init_params as init_params
    from memjax.dnc.memory import Memory as Memory
    from memjax.dnc.memory import Trace as Trace
    from memjax.dnc.memory import allocation_weights as allocation_weights
    from memjax.dnc.memory import content_weights as content_weights
    from memjax.dnc.memory import write_words as write_words
    from memjax.dnc.modules import DNC as DNC
    from memjax.dnc.modules import LSTM as LSTM
    from memjax.dnc.modules import DNCCell as DNCCell
    from memjax.dnc.sequence import unroll as unroll
    from memjax.fitting import fit as fit
    from memjax.fitting import load as load
    from memjax.learning.config import BABI as BABI
    from memjax.learning.config import CLOZE as CLOZE
    from memjax.learning.config import DRQNConfig as DRQNConfig
    from memjax.learning.config import FitConfig as FitConfig
    from memjax.learning.config import TMazeConfig as TMazeConfig
    from memjax.learning.drqn import DRQN as DRQN
    from memjax.learning.drqn import DRQNState as DRQNState
    from memjax.learning.drqn import Rollout as Rollout
    from memjax.learning.examination import Examination as Examination
    from memjax.mazes import load_tmaze as load_tmaze
    from memjax.mazes import train_tmaze as train_tmaze
    from memjax.report.classifier import write_explanations as write_explanations
    from memjax.tasks.babi import read_babi as read_babi
    from memjax.tasks.cloze import read_cloze as read_cloze
    from memjax.tasks.environment import Environment as Environment
    from memjax.tasks.environment import from_gymnax as from_gymnax
    from memjax.tasks.examples import Example as Example
    from memjax.tasks.examples import from_arrays as from_arrays
    from memjax.tasks.records import read_records as read_records
    from memjax.tasks.tmaze import TMaze as TMaze
    from memjax.tracking.history import Tracker as Tracker
    from memjax.tracking.history import read_history as read_history
    from memjax.tracking.history import step_relevance as step_relevance
    from memjax.tracking.history import write_history as write_history
    from memjax.tracking.ranking import Ranking as Ranking
    from memjax.tracking.ranking import chunk_relevance as chunk_relevance
    from memjax.tracking.ranking import rank as rank
    from memjax.tracking.weighted import weighted_relevance as weighted_relevance

_NAMES_BY_MODULE = {
    "bench.config": ["BenchConfig"],
    "bench.suite": ["benchmark"],
    "classifier": ["Classifier", "Explanation"],
    "dnc.addressing": ["Addressing", "FULL", "SIMPLIFIED"],
    "dnc.config": ["DNCConfig"],
    "dnc.core": ["DNCState", "init_params"],
    "dnc.memory": ["Memory", "Trace", "allocation_weights", "content_weights", "write_words"],
    "dnc.modules": ["DNC", "DNCCell", "LSTM"],
    "dnc.sequence": ["unroll"],
    "fitting": ["fit", "load"],
    "learning.config": ["BABI", "CLOZE", "DRQNConfig", "FitConfig", "TMazeConfig"],
    "learning.drqn": ["DRQN", "DRQNState", "Rollout"],
    "learning.examination": ["Examination"],
    "mazes": ["load_tmaze", "train_tmaze"],
    "report.classifier": ["write_explanations"],
    "tasks.babi": ["read_babi"],
    "tasks.cloze": ["read_cloze"],
    "tasks.environment": ["Environment", "from_gymnax"],
    "tasks.examples": ["Example", "from_arrays"],
    "tasks.records": ["read_records"],
    "tasks.tmaze": ["TMaze"],
    "tracking.history": ["Tracker", "read_history", "step_relevance", "write_history"],
    "tracking.ranking": ["Ranking", "chunk_relevance", "rank"],
    "tracking.weighted": ["weighted_relevance"],
}

__all__ = sorted(name for names in _NAMES_BY_MODULE.values() for name in names)

if not TYPE_CHECKING:  # a type checker should still catch a misspelt name
    __getattr__, __dir__ = on_first_use(__name__, _NAMES_BY_MODULE)
