"""Parsers for a child process, which must be able to import them quickly."""

import os
import time

from threatweave.domain.errors import SetupError


def misbehave():
    def parse(value, kind):
        while value == b"spin":
            pass
        if value == b"sleep":
            time.sleep(3600)
        if value == b"exit":
            os._exit(0)
        if value == b"grow":
            return len(bytearray(2**30))
        return value.upper()

    return parse


def refuse_to_start():
    raise SetupError("no patterns")
