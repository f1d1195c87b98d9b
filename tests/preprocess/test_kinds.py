"""What each kind of task does with somebody's text: spell it, and supply its gold outputs."""

from pathlib import Path

import pytest

from hiergen import InputError
from hiergen.options.data import DataOptions
from hiergen.preprocess.kinds import configure, speller_for
from hiergen.preprocess.readers.layouts import RawRows


def with_gold(task, sources, transformed=None, **options):
    """Return the rows that the task makes of a file of these sources, as pairs of texts."""
    lines = list(range(1, len(sources) + 1))
    raw = RawRows(Path("f"), lines, sources, sources, transformed=transformed)
    corpus = configure(task, DataOptions.of(options)).with_gold(raw)
    return [(" ".join(row.source), " ".join(row.target)) for row in corpus.rows]


def test_sentences_are_spelled_as_words_and_strings_as_symbols():
    words = ("the", "yak", ".")
    assert speller_for("sentences", words).words("The yak.") == words
    assert speller_for("classify", "ab").words("abB") == ("a", "b", "b")


def test_a_sentence_gets_the_target_rules_output_or_a_copy():
    sources = ["The yak that does swim doesn't eat.", "the yak does swim"]
    assert with_gold("question", sources, transformed=[True, False]) == [
        ("the yak that does swim doesn't eat .", "doesn't the yak that does swim eat ?"),
        ("the yak does swim .", "the yak does swim ."),
    ]


def test_a_string_gets_its_label_or_its_next_symbols():
    assert with_gold("anbn", ["ab", "b a"], setup="classify") == [("a b", "1"), ("b a", "0")]
    assert with_gold("anbn", ["aabb"], setup="next-symbol") == [("a a b b", "a/b a/b b #")]


@pytest.mark.parametrize(
    ("task", "source", "options", "message"),
    [
        ("question", "the goat does swim .", {}, r'cannot parse it \(it lacks the word "goat"\)'),
        ("anbn", "a x", {"setup": "classify"}, 'f:1: has "x", which anbn lacks'),
        ("anbn", "b a", {"setup": "next-symbol"}, "f:1: has a string that is not in anbn"),
        ("anbn", "a a", {"setup": "transduce"}, "cannot supply the rest of a string"),
    ],
)
def test_a_source_without_a_gold_output_is_refused(task, source, options, message):
    with pytest.raises(InputError, match=message):
        with_gold(task, [source], **options)
