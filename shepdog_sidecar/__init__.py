"""Run an agent in the pen and judge what it says by what it did."""
