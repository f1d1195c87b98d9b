"""Inner loops tuned for a CPU, each beside its plain twin."""
