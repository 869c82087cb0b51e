"""What a config means: populations, tasks, losses and rules. It knows nothing of estimators."""
