"""k-NN's error on a table, averaged over its training subsets."""
