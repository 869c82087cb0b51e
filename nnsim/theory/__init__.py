"""Bounds and limits, as pure formulas."""
