"""Every way a command can end, as one line on stderr and an exit status."""

import logging
import os
import sys

import click

from nnsim.errors import Incomplete, NnsimError
from nnsim.execution import stop

CHECK_FAILED = 4
_KEPT = "finished work is kept, and the same command goes on from there"


def show(text: object, err: bool = False) -> None:
    """A reader that has gone, as `| head` does, changes neither the work nor the exit status."""
    try:
        click.echo(text, err=err)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        show(prefix + record.getMessage(), err=True)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        log = logging.getLogger("nnsim")
        log.handlers, log.propagate = [_ToStderr()], False
        log.setLevel(logging.INFO)
        if hasattr(sys.stdout, "reconfigure"):  # a batch job's locale may have no ±
            sys.stdout.reconfigure(errors="replace")
        try:
            with stop.on_signals():
                return super().invoke(ctx)
        except stop.Stopped as stopped:
            message, status = f"stopped by {stopped}; {_KEPT}", stopped.exit_status
        except Incomplete as error:
            message, status = f"incomplete: {error}", error.exit_status
        except NnsimError as error:
            message = "\n".join(f"error: {line}" for line in str(error).splitlines())
            status = error.exit_status
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            message, status = f"error: {where}{error.strerror or error}", 1
        except MemoryError:
            message, status = f"error: out of memory; {_KEPT}", 1
        finally:
            log.handlers, log.propagate = [], True
            log.setLevel(logging.NOTSET)
        show(message, err=True)
        ctx.exit(status)
        return None
