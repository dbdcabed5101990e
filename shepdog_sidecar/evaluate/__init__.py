"""A record, a scenario and an answer give a verdict. `docs/verdicts.md` is the manual."""
