import json
import logging

from threatweave.telemetry.logs import JsonFormatter, RepeatFilter


def record(name, message, *arguments, **fields):
    return logging.makeLogRecord({"name": name, "msg": message, "args": arguments, **fields})


def test_an_unexpected_error_is_logged_without_its_message():
    try:
        int("victim@example.org")
    except ValueError as error:
        crash = record("mode", "Crashed\nreason=%r", error, exc_info=(ValueError, error, None))

    line = JsonFormatter().format(crash)

    assert "victim" not in line and "\n" not in line
    assert json.loads(line)["error"].startswith("ValueError at test_logs.py:")


def test_a_kafka_client_repeats_a_complaint_once_a_period():
    passes = RepeatFilter().filter

    def times_logged(name):
        return sum(passes(record(name, "Refused after %d ms", n, created=n)) for n in range(60))

    assert (times_logged("aiokafka"), times_logged("threatweave.worker")) == (2, 60)
