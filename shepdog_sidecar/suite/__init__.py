"""Each agent on each scenario, repeated: what to run, running it, and resuming it."""
