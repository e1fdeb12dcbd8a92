"""What the folders of earlier releases mean. No other code knows of them."""

import dataclasses

from memjax.dnc.config import DNCConfig
from memjax.rl.config import TMazeConfig
from memjax.supervised.config import FitConfig
from runjax.runs import Kind

# How a run was trained if it does not record a setting.
_DNC = DNCConfig(restart_reads=False)
_FIT = FitConfig(
    dnc=_DNC, grow_memory=False, abbreviations=False, target="class", learn_vectors=False
)
FIT = Kind("memjax train", dataclasses.asdict(_FIT))
TMAZE = Kind("memjax tmaze", dataclasses.asdict(TMazeConfig(dnc=_DNC)))
