site_name: onebit
site_dir: build/site
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: { warnings: false }
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - choosing.md
  - Tutorials:
      - tutorials/recommender.md
      - tutorials/assays.md
      - tutorials/roll-calls.md
      - tutorials/leaderboard.md
  - Manual:
      - data.md
      - library.md
      - command.md
      - serving.md
      - scaling.md
      - report.md
      - engines.md
      - model-file.md
      - reference.md
  - Background:
      - method.md
      - published.md
      - reproduction.md
      - benchmarks.md
      - design.md
