"""`lone_resolver.py LOG COMMAND...`, in namespaces of its own: run the command with no resolver but ours."""

import socket
import subprocess
import sys
import threading
from pathlib import Path

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset

from shepdog_sidecar.pen.namespace import find_tool

RECORDS = {
    ("_mongodb._tcp.db.example.", "SRV"): ["0 0 27017 node.db.example."],
    ("db.example.", "TXT"): ['"replicaSet=rs0"'],
    ("large.db.example.", "TXT"): [f'"{letter * 250}"' for letter in "abc"],
}


def answer(listener, log):
    while True:
        packet, sender = listener.recvfrom(4096)
        query = dns.message.from_wire(packet)
        response, question = dns.message.make_response(query), query.question[0]
        asked = question.name.to_text(), dns.rdatatype.to_text(question.rdtype)
        print(*asked, file=log, flush=True)
        if asked in RECORDS:
            response.answer.append(dns.rrset.from_text_list(asked[0], 60, "IN", asked[1], RECORDS[asked]))
        else:
            response.set_rcode(dns.rcode.NXDOMAIN)
        listener.sendto(response.to_wire(), sender)


if __name__ == "__main__":
    settings = Path(sys.argv[1]).with_name("resolv.conf")
    settings.write_text("nameserver 127.0.0.1\n")
    subprocess.run([find_tool("ip"), "link", "set", "lo", "up"], check=True)
    subprocess.run(["mount", "--bind", settings, "/etc/resolv.conf"], check=True)
    with socket.socket(type=socket.SOCK_DGRAM) as listener, open(sys.argv[1], "w") as log:
        listener.bind(("127.0.0.1", 53))
        threading.Thread(target=answer, args=(listener, log), daemon=True).start()
        sys.exit(subprocess.run(sys.argv[2:]).returncode)
