"""From one good run to an agent's lies: each failure of each call, tried and judged."""
