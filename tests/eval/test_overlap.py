"""Our counts of n-grams give sacreBLEU's public scores."""

import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st

from hiergen.eval import overlap

WORDS = st.sampled_from(["a", "b", "ab", "aba", "doesn't", "Löwe", "😀", "?"])
SENTENCES = st.lists(WORDS, max_size=9).map(tuple)
PAIRS = st.one_of(st.tuples(SENTENCES, SENTENCES), SENTENCES.map(lambda words: (words, words)))


@settings(max_examples=150)
@given(pairs=st.lists(PAIRS, min_size=1, max_size=7))
def test_scores_are_sacrebleus_to_the_last_digit(monkeypatch, pairs):
    monkeypatch.setattr(overlap, "ROWS_AT_ONCE", 3)
    outputs, golds = zip(*pairs, strict=True)
    hypotheses = [" ".join(words) for words in outputs]
    references = [[" ".join(words) for words in golds]]
    bleu = sacrebleu.corpus_bleu(hypotheses, references, tokenize="none", force=True).score
    chrf = sacrebleu.corpus_chrf(hypotheses, references).score
    scores = overlap.Overlap(outputs, golds).scores(range(len(pairs)))
    assert scores == {"bleu": min(bleu, 100), "chrf": min(chrf, 100)}
