# The copies let a hutch in the build tree find its profiles.
fs = import('fs')
foreach name : [
  'aider', 'apt', 'cargo', 'claude', 'codex', 'dev', 'gemini', 'github', 'go', 'npm', 'opencode',
  'pip', 'read-only',
]
  if fs.exists(name + '.yaml')
    configure_file(input: name + '.yaml', output: '@PLAINNAME@', copy: true,
      install_dir: data_dir / 'profiles')
  endif
endforeach
