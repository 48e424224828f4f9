"""Training runs in a process of its own, which ends with the one that started it.

So torch never meets FAISS, whose OpenMP runtime it clashes with on macOS, and a server neither
waits for training nor keeps its memory.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from app.errors import Refusal, Unavailable, as_refusal
from app.training.order import Order, Trained
from models.training.base import Progress

POLL_SECONDS = 0.2
NICENESS = 15


def carry_out(order: Order, progress: Progress) -> Trained:
    """`progress` is called even while nothing moves, so that it can stop the work by raising."""
    ours, theirs = Pipe()
    with theirs:
        command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=2, pass_fds=[theirs.fileno()]
        )
    try:
        with ours, suppress(EOFError, ConnectionError):
            ours.send(order)
            return _follow(ours, progress)
        if child.wait() == -signal.SIGKILL:
            raise Unavailable("Training was killed, most likely for want of memory.")
        raise Unavailable("Training stopped unexpectedly; the log has the cause.")
    finally:
        child.kill()
        child.wait()


def _follow(connection: Connection, progress: Progress) -> Trained:
    news = ("starting", 0, 0)
    while True:
        if connection.poll(POLL_SECONDS):
            news = connection.recv()
        if isinstance(news, Trained):
            return news
        if isinstance(news, Refusal):
            raise news
        progress(*news)


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it too, and decides
    order: Order = connection.recv()
    if order.polite:
        os.nice(NICENESS)
    threading.Thread(target=_end_with_parent, args=(connection,), daemon=True).start()
    from app.training.lesson import teach

    try:
        connection.send(teach(order, lambda *news: connection.send(news)))
    except Exception as error:
        if (refusal := as_refusal(error)) is None:
            raise
        connection.send(refusal)


def _end_with_parent(connection: Connection) -> None:
    connection.poll(None)  # nothing more is sent, so this returns when the other end closes
    os._exit(1)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
