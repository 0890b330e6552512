site_name: quantour
site_description: Multivariate quantile regions
theme:
  name: readthedocs
  highlightjs: false
extra_css: [style.css]
markdown_extensions:
  - tables
  - toc:
      permalink: true
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - pymdownx.snippets:
      base_path: !relative $config_dir
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [core, plugins]
          options:
            preload_modules: [quantour_plugins]
            docstring_style: numpy
            docstring_options:
              warnings: false
            docstring_section_style: list
            heading_level: 3
            members_order: source
            show_root_heading: true
            show_root_full_path: false
            show_source: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - getting-started.md
  - choosing.md
  - gallery.md
  - Guides:
      - measurements.md
      - around.md
      - forecasts.md
      - spending.md
      - growth.md
      - comparing.md
      - production.md
  - Methods:
      - superlevel.md
      - stacked.md
      - gibbs.md
      - additive.md
      - elliptical.md
      - local.md
      - rivals.md
      - calibration.md
      - incomplete.md
  - Tools:
      - covariates.md
      - inference.md
      - studies.md
      - command-line.md
      - file-format.md
      - plugins.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/region-size.md
      - benchmarks/guides.md
      - benchmarks/distilled.md
      - benchmarks/ablation.md
      - benchmarks/elliptical.md
      - benchmarks/superlevel.md
      - benchmarks/gibbs.md
      - benchmarks/additive.md
      - benchmarks/local.md
      - benchmarks/inference.md
      - benchmarks/around.md
      - benchmarks/forecasts.md
      - benchmarks/studies.md
  - Background:
      - mathematics.md
      - architecture.md
  - reference.md
  - plugin-reference.md
