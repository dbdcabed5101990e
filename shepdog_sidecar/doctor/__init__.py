"""`doctor`: checks of this machine, and a trial of the pen against a canary of its own."""
