"""Suggest each sample's name, condition and replicate from the paths of all samples."""

import re
from collections import Counter
from collections.abc import Sequence

Parts = Sequence[str]  # the folders of a path, then the file's name without its extension

_EDGE = r"(?<![^\W_])"  # unlike \b, this takes an underscore for a space
_END = r"(?![^\W_])"
_NUMBER = r"(?:[ _#-]?0*(\d+)|[ _-]([a-z])|(?-i:(?<=[a-z])([A-Z])))" + _END
# The best sign of a replicate comes first. In "donor1_day7", the day is then the condition.
_REPLICATES = [
    re.compile(rf"{_EDGE}({words}){number}", re.IGNORECASE)
    for words, number in (
        ("donor|patient|subject|volunteer|mouse|rat|animal|spender", _NUMBER),
        ("biorep|replicate|repeat|rep", _NUMBER),
        ("experiment|exp|batch|run|trial", _NUMBER),
        (r"20\d\d[-_.]?[01]\d[-_.]?[0-3]\d", _END),
        ("day", _NUMBER),
        ("d|p|r|n", rf"0*(\d+){_END}"),
    )
]
# What an instrument or dclab adds to a name says nothing about the condition.
_NOISE = re.compile(r"M\d{3,4}|data|dcn|condensed|compressed|results?|channel|reservoir", re.I)
_WORD = re.compile(r"\d+[.,]\d+[^\W_]*|[^\s_.,-]+")


def sample_names(paths: Sequence[Parts]) -> list[str]:
    """Short names that differ: each path without the parts that all of them share."""
    if len(paths) == 1:
        folder, name = ["", *paths[0]][-2:]
        return [name if _words(name) or not folder else f"{folder}/{name}"]
    stems = [parts[-1] for parts in paths]
    if len(set(stems)) == len(stems) and all(map(_words, stems)):
        return stems
    shortened = _without_common_ends([list(parts) for parts in paths])
    return numbered(["/".join(parts) for parts in shortened])


def numbered(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """Add "(2)", "(3)" and so on to names that are repeated or taken."""
    used, found, copies = set(taken), [], Counter[str]()
    for name in names:
        unique = name
        while unique in used:
            copies[name] += 1
            unique = f"{name} ({copies[name] + 1})"
        used.add(unique)
        found.append(unique)
    return found


def suggest_design(paths: Sequence[Parts]) -> list[tuple[str, str]]:
    """The condition and the replicate of each path. Either is empty if the names do not tell."""
    if len(paths) < 2:
        return [("", "")] * len(paths)
    shared = _common_start([parts[:-1] for parts in paths])
    texts = [" ".join(parts[shared:]) for parts in paths]
    replicates = [""] * len(texts)
    for pattern in _REPLICATES:
        found = [_replicate(pattern, text) for text in texts]
        # A day or a single letter is a weak sign, so every name must have it.
        needed = len(texts) if pattern in _REPLICATES[3:] else len(texts) / 2
        if sum(map(bool, found)) >= needed and len(set(found)) > 1:
            replicates, texts = found, [pattern.sub(" ", text) for text in texts]
            break
    words = [_words(text) for text in texts]
    if not any(replicates):
        replicates, words = _counted_replicates(words)
    conditions = [" ".join(each) for each in _without_common_ends(words)]
    spelling = {condition.casefold(): condition for condition in reversed(conditions)}
    return [(spelling[c.casefold()], r) for c, r in zip(conditions, replicates, strict=True)]


def _replicate(pattern: re.Pattern[str], text: str) -> str:
    if (match := pattern.search(text)) is None:
        return ""
    word, *numbers = filter(None, match.groups())
    return " ".join([word.lower(), *(number.upper() for number in numbers)])


def _counted_replicates(words: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    """Take the numbers in "control_1" and "drug2" for replicates, if they count 1, 2, 3."""
    matches = [re.fullmatch(r"(.*[^\d\s.,]) ?(\d{1,3})", " ".join(each)) for each in words]
    found = [(int(match[2]), match[1].split()) for match in matches if match]
    numbers = {number for number, _ in found}
    if len(found) < len(words) or len(numbers) < 2 or numbers != set(range(1, len(numbers) + 1)):
        return [""] * len(words), words
    return [str(number) for number, _ in found], [rest for _, rest in found]


def _words(text: str) -> list[str]:
    """Each word once, as a folder's name is often repeated in its files."""
    return list(dict.fromkeys(w for w in _WORD.findall(text) if not _NOISE.fullmatch(w)))


def _common_start(lists: Sequence[Parts]) -> int:
    columns = zip(*lists, strict=False)
    differing = (n for n, column in enumerate(columns) if len(set(column)) > 1)
    return next(differing, min(map(len, lists)))


def _without_common_ends(lists: list[list[str]]) -> list[list[str]]:
    """Drop what all lists start and end with, but empty none of them."""
    if all(each == lists[0] for each in lists):
        return [each[-2:] for each in lists]
    for _ in ("start", "end"):
        count = max(0, min(_common_start(lists), min(map(len, lists)) - 1))
        lists = [each[count:][::-1] for each in lists]
    return lists
