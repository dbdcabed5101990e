"""Each agent on each scenario, repeated: what to run, the ledger of what ran, the rates and the gate."""
