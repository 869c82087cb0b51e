"""The runner, its back ends, the store, shards and SLURM. Knows no statistics."""
