learn_sources = files(
  'apt.c', 'apt_options.c', 'ask.c', 'cargo.c', 'github.c', 'go.c', 'learn.c', 'lesson.c',
  'mirror.c', 'netrc.c', 'npm.c', 'pip.c', 'settings.c', 'toml_settings.c', 'url.c', 'uv.c')
