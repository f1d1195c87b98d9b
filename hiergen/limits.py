"""Sizes past which hiergen refuses, set well above real use. docs/limits.md explains each."""

# Files, datasets and sweeps
MAX_FILE_BYTES = 2 * 1024**3
MAX_ROWS = 10_000_000  # in a dataset or a file
MAX_WORDS = 2_000  # in a sentence or a string
MAX_RUNS = 20_000  # in a sweep

# Grammars
MAX_PRODUCTIONS = 100_000  # with features multiplied out
MAX_NONTERMINALS = 3_000

# Feature grammars
MAX_UNIFICATIONS = 100_000
MAX_FEATURE_CATEGORIES = 2_000
MAX_FEATURE_NESTING = 16  # levels in one category
MAX_FEATURE_LENGTH = 2_000  # characters in one category

# Trees and parsing
MAX_DEPTH = 50  # of recursion, as set by --max-depth
MAX_TREE_HEIGHT = 200
MAX_PARSES = 1_000  # of one sentence
MAX_PARSER_STEPS = 5_000_000  # for one sentence

# One split of a formal language
MAX_STRINGS = 1_000_000
MAX_SYMBOLS = 100_000_000
