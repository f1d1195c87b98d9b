"""The data of formal languages. Its sibling is `sentences`."""
