"""Natural-language tasks, one to a module, each beside its grammar."""
