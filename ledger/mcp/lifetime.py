"""Ending cleanly, however the client ends the server.

A client may follow its first signal with SIGKILL sooner than a receipt can be committed. So the process that it started
only waits, and the work is done by a child in a session of its own, which sees that process go and then cleans up.
"""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def outlive_the_client(serve: Callable[[], None], clean_up: Callable[[], int]) -> int:
    """Call `serve` until it returns or this process is told to end. Return the exit status that `clean_up` gives."""
    watched, held = os.pipe()
    if child := os.fork():
        os.close(watched)
        with open(held, "wb", 0) as pipe:
            for number in _SIGNALS:
                signal.signal(number, lambda *_: pipe.close())
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return status if status >= 0 else 3
    status = 3
    try:
        os.setsid()
        os.close(held)
        served = _until_either(serve, partial(os.read, watched, 1))
        status = max(clean_up(), 0 if served else 3)
    except BaseException:
        with suppress(OSError):
            traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stderr.flush()
        os._exit(status)  # a thread may still be waiting for input


def _until_either(*waits: Callable[[], object]) -> bool:
    """Wait for the first to end, or for a signal. Return False if it ended in an error."""
    over, failed = threading.Event(), threading.Event()

    def wait_for(function: Callable[[], object]) -> None:
        try:
            function()
        except BaseException:
            failed.set()
            traceback.print_exc()
        finally:
            over.set()

    for number in _SIGNALS:
        signal.signal(number, lambda *_: over.set())
    for function in waits:
        threading.Thread(target=wait_for, args=(function,), daemon=True).start()
    over.wait()
    return not failed.is_set()
