"""The agent's network namespace: its rules, its sockets, and the launcher that starts the agent."""
