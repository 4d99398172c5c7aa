- id: liftls
  name: liftls
  description: Report security flaws, leaks and other holes that are errors or warnings.
  entry: liftls check
  args: [--fail-on, warning]
  language: python
  types: [python]
  # liftls uses every core itself, and shares what it reads between files.
  require_serial: true

- id: liftls-fix
  name: liftls fix
  description: Apply the fills that are safe.
  entry: liftls fix
  language: python
  types: [python]
  require_serial: true
