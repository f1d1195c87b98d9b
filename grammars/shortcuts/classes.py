"""The classes of word that a surface rule can see, and what a linguist calls them."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from hiergen.grammars.trees import Tree

CATEGORY_NAMES = {
    "A": "adjective",
    "Adj": "adjective",
    "Adv": "adverb",
    "Aux": "auxiliary",
    "Comp": "complementiser",
    "Conj": "conjunction",
    "Det": "determiner",
    "Modal": "modal",
    "N": "noun",
    "Neg": "negation",
    "P": "preposition",
    "Poss": "possessive marker",
    "Prep": "preposition",
    "Pron": "pronoun",
    "Refl": "reflexive",
    "Rel": "relativiser",
    "V": "verb",
}
TAG_NAMES = {
    "acc": "accusative",
    "f": "feminine",
    "intrans": "intransitive",
    "m": "masculine",
    "name": "proper",
    "nom": "nominative",
    "pl": "plural",
    "sg": "singular",
    "trans": "transitive",
}


class WordClass(NamedTuple):
    """The words of a category that have these tags; or some `words` that phrasal rules name."""

    category: str = ""
    tags: tuple[str, ...] = ()
    words: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """What one of its words is called: "plural noun"."""
        if self.words:
            return " or ".join(f'"{word}"' for word in self.words)
        noun = CATEGORY_NAMES.get(self.category, f"{self.category} word")
        adjectives = [TAG_NAMES.get(tag, tag) for tag in self.tags]
        adjectives.sort(key=lambda adjective: adjective in ("common", "proper"))
        return " ".join([*adjectives, noun])

    @property
    def indefinite(self) -> str:
        """Its name with an article: "an auxiliary"."""
        if self.words:
            return self.name
        article = "an" if self.name[0].lower() in "aeiou" else "a"
        return f"{article} {self.name}"

    def contains(self, other: "WordClass") -> bool:
        """Whether every word of the other class is in this one."""
        if self.words or other.words:
            return bool(other.words) and set(other.words) <= set(self.words)
        return self.category == other.category and set(self.tags) <= set(other.tags)


class Slot(NamedTuple):
    """A place in a phrase. In `RC -> 'that' VP | 'who' VP`, both words fill `Slot("RC", 0)`."""

    category: str
    place: int  # a negative one counts from the phrase's end


def named_words(tree: Tree) -> Iterator[tuple[Slot, str]]:
    """Yield each word that a phrasal rule names, with its slot from either end of the phrase."""
    if tree.holds_only_words:
        return
    for index, child in enumerate(tree):
        if isinstance(child, str):
            yield Slot(tree.category, index), child
            yield Slot(tree.category, index - len(tree)), child
        else:
            yield from named_words(child)


@cache
def class_of_label(label: str) -> WordClass:
    """Return the narrowest class of the words under a lexical symbol, such as `N_pl`."""
    node = Tree(label, [])
    return WordClass(node.category, tuple(sorted(node.tags)))


def classes_containing(narrowest: WordClass) -> list[WordClass]:
    """List a word's classes: its category, that with each of its tags, and that with all of them."""
    with_one_tag = [narrowest._replace(tags=(tag,)) for tag in narrowest.tags]
    return list(dict.fromkeys([narrowest._replace(tags=()), *with_one_tag, narrowest]))
