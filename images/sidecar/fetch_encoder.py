"""`fetch_encoder.py FOLDER [URL]`: complete the claim reader's encoder in a build, or leave none of it.

A generated project is committed without the files that SHA256SUMS lists, and names where they are.
Without them the evaluator uses its small reader.
"""

import hashlib
import socket
import sys
from pathlib import Path
from urllib.request import urlretrieve

folder, url = Path(sys.argv[1]), "".join(sys.argv[2:])
pins = {folder / name: pin for pin, name in map(str.split, (folder / "SHA256SUMS").read_text().splitlines())}
socket.setdefaulttimeout(30)
try:
    for file, pin in pins.items():
        if url and not file.exists():
            urlretrieve(f"{url}/{file.name}", file)
        if hashlib.sha256(file.read_bytes()).hexdigest() != pin:
            raise ValueError(f"{file.name} has the wrong hash")
except Exception as error:
    print(f"The image has no encoder, so claims are read by the small reader: {error}")
    for file in pins:
        file.unlink(missing_ok=True)
