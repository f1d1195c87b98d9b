"""Generate, read and audit the data of formal languages. `sentences` does so for sentence tasks."""
