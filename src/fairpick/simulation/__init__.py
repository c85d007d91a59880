"""Replay a labelled table as the oracle, to compare strategies before any money is spent."""

from fairpick.simulation.config import Design, Method
from fairpick.simulation.oracle import LabelledTable
from fairpick.simulation.results import Estimate, Simulation
from fairpick.simulation.runner import replay
from fairpick.simulation.scoring import Outcome
from fairpick.simulation.splits import Split
