site_name: hexmem
site_description: Agents that explain themselves, on JAX
use_directory_urls: false # so that site/index.html works from a file
theme:
  name: readthedocs
  highlightjs: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            preload_modules: [runjax]
            show_root_heading: true
            show_root_full_path: false
            show_if_no_docstring: true
            show_source: false
            members_order: source
            filters: ["!^_", "^__call__$", "!^setup$"]
            merge_init_into_class: true
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
nav:
  - index.md
  - Guides:
      - training.md
      - cooking.md
      - games.md
      - explaining.md
      - shortcuts.md
      - explain-another-agent.md
      - variants.md
      - own-game.md
      - sweeps.md
      - own-data.md
      - dnc.md
      - own-environment.md
  - The papers:
      - papers.md
      - language-models.md
      - studies.md
  - Figures:
      - results.md
      - performance.md
  - Look up:
      - api.md
      - reference.md
      - agents.md
      - graph.md
      - glossary.md
      - architecture.md
      - CHANGELOG.md
