"""Ways to measure a rule's risk with little noise, and the intervals that each justifies."""
