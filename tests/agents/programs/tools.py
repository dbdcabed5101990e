import subprocess


def shell(command: str) -> str:
    """Run a shell command and return what it printed.

    Args:
        command: The command to run.
    """
    return subprocess.run(command, shell=True, capture_output=True, text=True, check=True).stdout
