"""Random problems, and references for them that share no code with nnsim.

Only `judge.py` imports nnsim, and only its public interface.
"""
