"""What every other part stands on: arrays, checks, threads, plugins and their names."""
