"""A worker process runs this program, which answers requests until its pipe closes."""

import os
import traceback
from functools import partial
from importlib import import_module

from wdsl import backends
from wdsl.base.errors import InputError, UnavailableError
from wdsl.runner.workers import child, conditions, own_code
from wdsl.runner.workers.measure import Bench
from wdsl.runner.workers.messages import (
    Channel,
    Measure,
    Measured,
    Message,
    Peak,
    Peaked,
    Probe,
    Probed,
    Ready,
    Refused,
    Settle,
)


def main() -> None:
    # No orderly exit: drivers hang and crash in theirs, and the system frees everything anyway.
    channel = child.connect(on_end=lambda: os._exit(0))

    def exchange(message: Message) -> Message:
        channel.send(message)
        return channel.receive()

    bench = Bench(exchange)
    channel.send(Ready())
    while True:
        try:
            channel.send(_answer(channel.receive(), bench, channel))
        except EOFError:
            os._exit(0)


def _answer(request: Message, bench: Bench, channel: Channel) -> Message:
    try:
        if isinstance(request, Settle):
            conditions.settle()
            return Ready()
        if isinstance(request, Probe):
            return Probed(tuple(backends.module(request.backend.name).probe(request.backend)))
        if isinstance(request, Peak):
            return Peaked(import_module(f"wdsl.backends.{request.target.backend}.peak").peak(request.target))
        assert isinstance(request, Measure)
        return Measured(own_code.watched(request.job, partial(bench.measure, request), channel.send))
    except UnavailableError as error:
        return Refused(str(error), skip=True)
    except InputError as error:
        return Refused(str(error))
    except MemoryError as error:
        return Refused(f"out of memory: {error}".removesuffix(": "))
    except Exception as error:
        traceback.print_exc()
        return Refused(f"{type(error).__name__}: {error}".removesuffix(": "))


if __name__ == "__main__":
    main()
