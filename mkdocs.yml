site_name: floodprone
site_dir: build/site
use_directory_urls: false  # So that the site also opens from a folder.
strict: true
validation: {anchors: warn, omitted_files: warn}
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - tables
  - sane_lists
  - pymdownx.superfences:
      custom_fences:
        - {name: mermaid, class: mermaid, format: !!python/name:pymdownx.superfences.fence_code_format }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            show_root_heading: true
            show_source: false
            show_signature_annotations: false
            show_if_no_docstring: true
            filters: ['!^_']
            heading_level: 3
nav:
  - Start: [index.md, install.md, tutorial.md, data.md, fetch.md, qgis.md, glossary.md]
  - Inputs: [recipe.md, inputs.md, tables.md, layers.md, radar.md, scale.md]
  - Results: [report.md, default-map.md, depth.md, exposure.md, exports.md, outputs.md]
  - Methods: [validation.md, factors.md, hydrology.md, catchments.md, models.md, tuning.md, studies.md, performance.md]
  - Python: [python.md, reference.md]
  - Services: [deployment.md, publishing.md, web.md, access.md, api.md, services.md, operations.md]
  - The code: [architecture.md]
