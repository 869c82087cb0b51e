"""Python warnings from users' code, gathered wherever it runs and each logged once."""

import logging
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

log = logging.getLogger("nnsim")

Notices = dict[str, str]  # each warning's text, by what it has in common with its repeats


@contextmanager
def gathering() -> Iterator[Notices]:
    notices: Notices = {}
    with warnings.catch_warnings(record=True) as caught:
        yield notices
    for warning in caught:
        text = " ".join(f"{warning.category.__name__}: {warning.message}".split())
        # Sending a plug-in to a worker loses its file's name.
        file = "a plug-in" if warning.filename.startswith("<") else warning.filename
        kind = re.sub(r"[^A-Za-z]|e[-+]\d", "", text)[:60]
        notices.setdefault(f"{warning.lineno} {kind}", f"{file}:{warning.lineno}: {text}")


class NoticeBoard:
    """Remembers what one run has already said."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def post(self, notices: Mapping[str, str]) -> None:
        for kind in sorted(notices.keys() - self._said):
            log.warning("%s", notices[kind])
        self._said.update(notices)

    @contextmanager
    def listening(self) -> Iterator[None]:
        with gathering() as notices:
            yield
        self.post(notices)
