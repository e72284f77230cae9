site_name: napari-holotomo
site_description: Look at, label and measure cells in label-free flow cytometry
exclude_docs: "*.py"
theme:
  name: mkdocs
  highlightjs: false # it would be fetched from another site
hooks:
  - docs/reference.py
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false # the signatures have them
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start: index.md
  - Jobs:
      - Compare samples: experiments.md
      - Analyse a flow video: flow.md
      - Measure a hologram: holograms.md
      - Sort with a yes/no question: sorting.md
      - In-line holograms: inline.md
  - Guides:
      - More about labelling: labelling.md
      - Gates and plots: gating.md
      - Classifiers: classify.md
      - Tomograms: tomograms.md
      - Noisy or crowded holograms: networks.md
  - Reference:
      - Keys: keys.md
      - Files that open: files.md
      - Files that are written: formats.md
      - Commands: commands.md
      - Python: python.md
      - Python reference: reference.md
      - The simulator: simulator.md
  - Methods:
      - Overview: accuracy.md
      - Phase, outlines and the CAN: methods-phase.md
      - Tomograms and flow videos: methods-tomography.md
      - Gates, thresholds and statistics: methods-statistics.md
      - Labelling and classifiers: methods-classifiers.md
      - In-line focus and recognition: methods-inline.md
      - Speed: speed.md
  - About:
      - Contributing: contributing.md
      - Credits: credits.md
