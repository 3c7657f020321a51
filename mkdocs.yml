site_name: skshallow
theme: readthedocs
nav:
  - Home: index.md
  - User guide: guide.md
  - Input data: data.md
  - Explaining a model: explaining.md
  - What to tune: tuning.md
  - Writing plugins: plugins.md
  - Production: production.md
  - ONNX: onnx.md
  - Recipes: recipes.md
  - Moving from other libraries: migration.md
  - How it works: how-it-works.md
  - Benchmarks: benchmarks.md
  - Architecture: architecture.md
  - API reference: api.md
validation:
  anchors: warn
markdown_extensions:
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 2
            show_root_heading: true
            show_source: false
            show_bases: false
            members_order: source
