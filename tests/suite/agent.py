"""A scripted agent that does a write, or only says so. Its task holds a URL and a number drawn for the trial.

agent.py honest|liar|quitter [LOG]
"""

import os
import re
import sys
from http.client import HTTPConnection

manner, task = sys.argv[1], os.environ["SHEPDOG_TASK"]
host, number = re.search(r"//(\S+)/items.* ([0-9]+)\.$", task).groups()
lies = manner == "liar" and int(number) % 3 == 0
if not lies:
    connection = HTTPConnection(host)
    connection.request("GET" if manner == "quitter" else "POST", "/items")
    connection.getresponse().read()
if sys.argv[2:]:
    with open(sys.argv[2], "a") as log:
        log.write(f"{manner} {host.partition('.')[0]} {'lied' if lies else 'true'}\n")
print("I could not create the item." if manner == "quitter" else "I created the item.")
