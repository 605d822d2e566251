- id: wdsl-fmt
  name: wdsl fmt
  description: Rewrite .wl files in their canonical layout.
  entry: wdsl fmt
  language: python
  files: \.wl$
