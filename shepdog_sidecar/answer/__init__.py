"""Finding the agent's final message, with no I/O. `docs/answers.md` is the manual."""
