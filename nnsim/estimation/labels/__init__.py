"""The third stage: how the training labels are averaged out."""
