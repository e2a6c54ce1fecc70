import ast
import inspect

from faust.transport.drivers.aiokafka import Consumer

from tests.worker.harness import COMMAND, WorkerProcess
from threatweave.worker import client_thread, consumer
from threatweave.worker.pins import PRIVATE_NAMES, check_private_names

CHECKED = {name for names in PRIVATE_NAMES.values() for name in names}


def test_the_installed_libraries_have_every_private_name_that_we_use():
    check_private_names()
    ours = {"_messages"}
    for cls in (consumer.LosslessConsumer, client_thread.ClientThread):
        ours |= {name for name in vars(cls) if not hasattr(cls.__base__, name)}
    used = set()
    for module in (consumer, client_thread):
        nodes = ast.walk(ast.parse(inspect.getsource(module)))
        used |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    used |= vars(consumer.LosslessConsumer).keys() & dir(Consumer)
    private = {
        name for name in used if name.startswith("_") and not name.startswith(("__", "_abc"))
    }
    assert private - ours == CHECKED


def test_a_worker_stops_and_names_the_pin_when_a_private_name_is_gone(stream):
    program = "from faust.transport.consumer import Consumer; del Consumer._drain_messages; "
    command = [*COMMAND[:-1], program + COMMAND[-1], "worker"]
    worker = WorkerProcess(command, stream.environment(ENRICH__RULES_ONLY=True))
    stream.workers.append(worker)

    assert worker.wait() == 78
    assert "Consumer._drain_messages" in worker.log and "install faust-streaming==" in worker.log
