- id: provision-check
  name: provision check
  description: Proves the guards and invariants of a NATS access policy, and runs its tests.
  entry: provision check
  language: python
  # An included file is no policy by itself, so `args` names the main file, and any YAML change runs the hook.
  pass_filenames: false
  types: [yaml]
