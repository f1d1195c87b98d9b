"""Generate, read and audit the data of sentence tasks. `strings` does so for formal languages."""
