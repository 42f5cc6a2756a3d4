"""The parts of ``thesis_experiment.py``."""
