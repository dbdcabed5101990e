"""Who may reach what, and which values are secret."""
