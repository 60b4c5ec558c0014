base_lib = static_library('base',
  'arena.c', 'base64.c', 'buf.c', 'dir.c', 'err.c', 'file.c', 'notify.c', 'path.c', 'self.c',
  'sha1.c', 'sha256.c', 'text.c',
  include_directories: includes)
base_dep = declare_dependency(link_with: base_lib, include_directories: includes)
