"""The second stage: how each test point gets its neighbours."""
