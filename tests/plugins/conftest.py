from pathlib import Path

import pytest

from tests.helpers import PLUGIN_HEAD, SMALL


@pytest.fixture
def plugged(run):
    """Run with a plug-in of one function, whose body is line 5 of its file."""

    def invoke(decorator, signature, body, config, *args, status=0):
        Path("p.py").write_text(
            f"{PLUGIN_HEAD}@nnsim.{decorator}\ndef f({signature}):\n    {body}\n"
        )
        return run(SMALL | config, "--plugin=p.py", *args, status=status).stderr

    return invoke
