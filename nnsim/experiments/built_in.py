"""Importing this registers the built-in experiments, and with them every built-in family."""

from nnsim import learners
from nnsim.experiments.dataset.experiment import DatasetExperiment
from nnsim.experiments.erm.experiment import Erm
from nnsim.experiments.protocol import EXPERIMENTS
from nnsim.experiments.risk.experiment import Risk

__all__ = ["EXPERIMENTS", "DatasetExperiment", "Erm", "Risk", "learners"]
