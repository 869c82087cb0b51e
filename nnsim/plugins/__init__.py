"""Users' own eta families, marginals and classifiers."""
