"""How a task's expected loss is estimated: three stages, one loop and one planner."""
