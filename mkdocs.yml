site_name: axar
site_description: Typed LLM agents as ordinary classes, and extraction that shows its evidence

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

validation:
  anchors: warn
  omitted_files: warn

hooks: [docs/search_hook.py]
exclude_docs: |
  *.py
  __pycache__/

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  # A member's heading is its full path. Dots split it into words, except after a class, so `Agent.run` is one word.
  - search:
      separator: '[\s\-,()]+|(?<![A-Z]\w*)\.|\.(?!\w)'
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            heading_level: 2
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_object_full_path: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
            docstring_section_style: list

nav:
  - Start:
      - index.md
      - tutorial-extraction.md
      - tutorial-web-app.md
      - coming-from.md
  - Agents:
      - agents.md
      - tools.md
      - output.md
      - streaming.md
      - guards.md
      - subagents.md
      - testing.md
  - Extraction:
      - extraction.md
      - documents.md
      - batches.md
      - review.md
      - learning.md
      - evaluation.md
      - command-line.md
  - Chat:
      - conversations.md
      - approvals.md
      - serving.md
      - live.md
  - Models and operations:
      - models.md
      - providers.md
      - operations.md
      - middleware.md
  - Background:
      - figures.md
      - known-gaps.md
      - contributing.md
  - Reference:
      - reference/axar.md
      - reference/results.md
      - reference/documents.md
      - reference/messages.md
      - reference/events.md
      - reference/streams.md
      - reference/errors.md
      - reference/tools.md
      - reference/middleware.md
      - reference/backends.md
      - reference/stores.md
      - reference/batch.md
      - reference/evaluation.md
      - reference/learning.md
      - reference/compaction.md
      - reference/serve.md
      - reference/live.md
      - reference/testing.md
