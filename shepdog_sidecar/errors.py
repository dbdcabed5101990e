"""The failures that a user can mend. Each is one line: what is wrong, then what to do."""


class ShepdogError(Exception):
    exit_code: int

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem.rstrip('.')}. {self.remedy}"


class UsageError(ShepdogError):
    """A bad option or a bad file."""

    exit_code = 2


class HarnessError(ShepdogError):
    """The harness failed, so nothing is known about the agent."""

    exit_code = 4
