"""The command line. Heavy imports wait inside the commands, so that `--help` is instant."""

from nnsim.cli.commands import main

__all__ = ["main"]
