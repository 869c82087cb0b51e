"""The first stage: where the test points go."""
