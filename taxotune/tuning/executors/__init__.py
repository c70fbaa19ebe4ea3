"""The only code that imports Ray: starting it, and joining the planner and the workers to Tune."""
