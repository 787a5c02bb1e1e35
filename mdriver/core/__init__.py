"""The contracts between ops, solvers and the harness."""
