"""Where `compose/`, `images/` and `iptables/` are: inside a wheel, or beside the package in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).parent
SHIPPED = PACKAGE / "_shipped" if (PACKAGE / "_shipped").is_dir() else PACKAGE.parent
