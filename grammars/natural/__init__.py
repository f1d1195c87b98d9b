"""Natural-language tasks, one a module, each beside its grammar."""
