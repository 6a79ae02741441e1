"""Running an experiment: its spec, its shards, the workers that play them, and the results directory."""
