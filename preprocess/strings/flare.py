"""Read the symbols of the FLaRe benchmark's files as those of our languages."""

from collections.abc import Callable, Iterable

from hiergen.grammars.language import Language, symbol_set
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.rows import Row

Respelling = Callable[[Tokens], Tokens]


def unchanged(string: Tokens) -> Tokens:
    """The respelling for rows that are written in the language's alphabet already."""
    return string


def flare_symbols(language: Language) -> dict[str, str]:
    """Return the language's symbol for each of FLaRe's.

    FLaRe numbers its brackets, as "(0" and ")0", and writes any other two symbols as 0 and 1.
    """
    alphabet = list(language.alphabet)
    symbols: dict[str, str] = {}
    if len(alphabet) == 2 and "0" not in alphabet and "1" not in alphabet:
        symbols["0"] = alphabet[0]
        symbols["1"] = alphabet[1]
    # An alphabet of brackets has all the opening ones first, and then their partners.
    kinds = len(alphabet) // 2
    if kinds and alphabet[::kinds] == ["(", ")"]:
        for kind in range(kinds):
            symbols[f"({kind}"] = alphabet[kind]
            symbols[f"){kind}"] = alphabet[kinds + kind]
    return symbols


def respelling_for(language: Language, rows: Iterable[Row]) -> Respelling:
    """Return what brings these rows' strings to the language's alphabet, if they are in FLaRe's."""
    from_flare = flare_symbols(language)
    written = {symbol for row in rows for symbol in row.source}
    in_alphabet = written.intersection(language.alphabet)
    # A symbol such as "(5" is both ours and FLaRe's, and so does not show whose the rows are.
    if in_alphabet == written or not in_alphabet.issubset(from_flare):
        return unchanged

    def respell_token(token: str) -> str:
        """A token is one symbol, or a set of next symbols such as 0/1."""
        return symbol_set(from_flare.get(symbol, symbol) for symbol in token.split("/"))

    def respell(string: Tokens) -> Tokens:
        return tuple(map(respell_token, string))

    return respell
