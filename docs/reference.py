"""An MkDocs hook that gives each `ht.*` name an entry in the Python reference.

The package loads its names on first use, so mkdocstrings cannot find them by itself.
"""

from napari_holotomo import _HOMES

PLACEHOLDER = "<!-- docs/reference.py puts the entries here -->"
ENTRY = """
::: napari_holotomo.{module}.{name}
    options:
      heading: ht.{name}
      toc_label: ht.{name}
"""


def on_page_markdown(markdown: str, **_: object) -> str:
    names = sorted(_HOMES, key=str.lower)
    entries = (ENTRY.format(module=_HOMES[name], name=name) for name in names)
    return markdown.replace(PLACEHOLDER, "".join(entries))
