"""Runs within every Python process of an `Installation`, and notes what none of them may do."""

import os
import sys
from functools import cache

LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")


@cache  # Python reads a .pth file twice where lib64 is a link to lib
def watch(checkout, dependencies, log):
    def note(sighting):
        with open(log, "a") as file:
            print(sighting, file=file)

    def hear(event, arguments):
        host = None
        if event == "open" and not isinstance(arguments[0], int):
            path = os.fsdecode(arguments[0])
            if path.startswith(checkout + os.sep) and not path.startswith(dependencies + os.sep):
                note(f"opened {path}")
        elif event in LOOKUPS:
            host = arguments[0]
        elif event in SENDS and isinstance(arguments[1], tuple):
            host = arguments[1][0]
        if host not in (None, "127.0.0.1"):
            note(f"contacted {host}")
            raise OSError("This installation has no network.")

    sys.addaudithook(hear)
