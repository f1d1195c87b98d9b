"""The data of sentence tasks. Its sibling is `strings`."""
