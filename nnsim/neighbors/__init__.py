"""The draw and skip engines: from test points to their nearest training points."""
