"""A user who knows every cell's class, and answers the pages of `Groups` as in the dock."""

from collections import Counter


def replay(groups, truth, size=50):
    """Answer every page. `truth` holds the class names. Count the keys, clicks and pages."""
    cost = Counter()
    while (page := groups.next_page(size)) is not None:
        names = dict(zip(page.rows.tolist(), truth[page.rows].tolist(), strict=True))
        counts = Counter(names.values())
        name = max(counts, key=lambda each: (counts[each], each == page.suggestion))
        strays = {row: each for row, each in names.items() if each != name}
        groups.accept(page, name, strays)
        # A key if the suggestion is wrong, one for each class among the strays, and Enter.
        keys = (name != page.suggestion) + len(set(strays.values())) + 1
        cost.update(keys=keys, clicks=len(strays), pages=1, shown=len(names))
    return cost
