site_name: fairpick
site_description: Pick which rows to label, and get a model that meets a fairness target on new rows.
theme: { name: readthedocs, highlightjs: false, navigation_depth: 2 }
extra_css: [manual.css]
exclude_docs: |
  figures/
  hooks.py
hooks: [docs/hooks.py]
validation: { omitted_files: warn, anchors: warn }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            filters: ["!^_"]
markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - pymdownx.snippets: { base_path: [docs], check_paths: true }
  - toc: { permalink: true, toc_depth: 3 }
nav:
  - index.md
  - Tutorial: tutorial.md
  - Guides:
      - guide-lending.md
      - guide-places.md
      - guide-number.md
      - guide-fit.md
      - guide-pay-gap.md
      - guide-automatic-labels.md
      - guide-vendor-score.md
  - "Reference: learning":
      - learner.md
      - inputs.md
      - model.md
      - fit.md
      - proxy-labels.md
      - questions.md
      - scorecard.md
      - strategies.md
      - simulate.md
  - "Reference: fairness":
      - targets.md
      - decisions.md
      - regression.md
      - metric-fairness.md
      - audit.md
      - conditional-parity.md
      - weights.md
      - alternatives.md
      - monitoring.md
      - impact-ratios.md
  - "Reference: labelling":
      - projects.md
      - labellers.md
      - serve.md
  - "Reference: interfaces":
      - commands.md
      - api.md
      - http-api.md
      - integrations.md
      - table-formats.md
      - project-formats.md
      - scale.md
      - glossary.md
  - Methods:
      - methods-model.md
      - methods-many-labels.md
      - methods-targets.md
      - methods-sampling.md
      - methods-audit.md
      - methods-questions.md
      - methods-weights.md
      - paper-strategies.md
      - reproduction.md
      - benchmarks.md
      - architecture.md
