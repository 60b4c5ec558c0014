base_lib = static_library('base',
  'arena.c', 'arguments.c', 'base64.c', 'buf.c', 'dir.c', 'err.c', 'file.c', 'landlock.c',
  'listing.c', 'mount_table.c', 'netlink.c', 'notify.c', 'path.c', 'process.c', 'rewrite.c',
  'self.c', 'sha1.c', 'sha256.c', 'text.c', 'unix.c',
  include_directories: includes)
base_dep = declare_dependency(link_with: base_lib, include_directories: includes)

make_filters = executable('make-filters', 'make_filters.c',
  include_directories: includes, dependencies: dependency('libseccomp', version: '>= 2.5.2'))
filters_dep = declare_dependency(include_directories: '.',
  sources: custom_target('filters.h', output: 'filters.h', command: make_filters, capture: true))
