"""Kubeflow Trainer: a TrainJob is laid over its runtime, and the result runs as a JobSet."""
