"""Streams, intervals, checks and slopes."""
