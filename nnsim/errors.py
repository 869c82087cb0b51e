"""What can go wrong, and the exit status that each kind gives."""


class NnsimError(Exception):
    """Base of every error that nnsim raises on purpose."""

    exit_status = 1


class ConfigError(NnsimError):
    """Bad config or usage. Raised before any work starts."""

    exit_status = 2


class RunError(NnsimError):
    """The run failed: a dead worker, a full disk. Finished work is kept."""


class PluginError(RunError):
    """A plug-in raised, or returned something impossible."""


class FitError(RunError):
    """One of scikit-learn's estimators failed on a training set. Other cells can go on."""


class Incomplete(NnsimError):
    """Work is still missing; running again goes on from here."""

    exit_status = 3


class KeyFault(ConfigError):
    """A fault that lies with one config key. The config's reader adds the file and the line."""

    def __init__(self, key: str, message: str, mend: object = None) -> None:
        super().__init__(message)
        self.key, self.mend = key, mend  # a value of the key that would do, if one is evident
