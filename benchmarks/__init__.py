"""hiergen beside stock fairseq, on one core. Run with `make bench`; docs/performance.md has results."""
