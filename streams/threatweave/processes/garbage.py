"""The garbage collector's settings for our own processes. As a library we leave them alone."""

import atexit
import gc

# Python's 700 are less than one report's objects, so each would be walked while still in use.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def collect_seldom() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # The collections at exit would take a tenth of a short command's time.
    atexit.register(gc.freeze)
