"""The stages of a job, in their order: plan, select, time, verify. run.py strings them together."""
