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
  - Journeys:
      - Phase and dry mass: holograms.md
      - Cells in a flow video: flow.md
      - Labelling: labelling.md
      - Classifying: classify.md
      - In-line holograms: inline.md
      - Keys: keys.md
  - Guides:
      - One rolling cell: tomograms.md
      - Gates: gating.md
      - Experiments: experiments.md
      - Comparing conditions: statistics.md
      - Thresholds and sorting: thresholds.md
      - Labelling with a model: assisted-labelling.md
      - Doublets and model checks: model-checks.md
      - The CAN: can.md
      - Crowded videos: mask-rcnn.md
  - Methods:
      - Accuracy: accuracy.md
      - Speed: speed.md
      - Phase: methods-phase.md
      - The CAN: methods-can.md
      - Tomograms: methods-tomography.md
      - Flow videos: methods-flow.md
      - Gates and thresholds: methods-sorting.md
      - Statistics: methods-statistics.md
      - Labelling with a model: methods-labelling.md
      - Classifiers: methods-classifiers.md
      - Doublets: methods-doublets.md
      - In-line sections: methods-inline.md
      - Recognition: methods-recognition.md
      - The simulator: simulator.md
  - Reference:
      - Files that open: files.md
      - Files that are written: formats.md
      - Commands: commands.md
      - Python: python.md
      - Python reference: reference.md
      - Contributing: contributing.md
      - Credits: credits.md
