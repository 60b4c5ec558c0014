make_filters = executable('make-filters', 'make_filters.c',
  include_directories: includes, dependencies: dependency('libseccomp', version: '>= 2.5.2'))
filters = custom_target('filters.h', output: 'filters.h', command: make_filters, capture: true)

init_dep = declare_dependency(
  sources: [filters, files('command_io.c', 'confine.c', 'feed.c', 'landlock.c', 'main.c',
                           'mounts.c', 'session.c', 'spawner.c', 'supervisor.c')],
  include_directories: '.',
  dependencies: wire_dep)
