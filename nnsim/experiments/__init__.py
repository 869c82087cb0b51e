"""The experiments, each behind the protocol in `protocol.py`."""
