"""The table in docs/trust.md."""

from tests.support import REPOSITORY

PAGE = (REPOSITORY / "docs/trust.md").read_text()


def table():
    """For each client that is run, whether it works in each mode."""
    section = PAGE.partition("\n## Clients that the tests run\n")[2].partition("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")]
    works = {"Yes": True, "No": False}
    return {row[0]: {"usual": works[row[2]], "bare": works[row[3]]} for row in rows[1:]}
