llhttp = dependency('libllhttp', version: '>= 8', required: false)
if not llhttp.found()
  # Debian 12 has no library, but ships the sources.
  llhttp_dir = '/usr/share/llhttp'
  if not import('fs').exists(llhttp_dir / 'llhttp.c')
    error('llhttp is missing: install libllhttp-dev, llhttp-devel or, on Debian 12, node-llhttp')
  endif
  llhttp_args = ['-isystem', '/usr/share/include/llhttp', '-DLLHTTP_STRICT_MODE=1']
  llhttp_lib = static_library('llhttp',
    llhttp_dir / 'api.c', llhttp_dir / 'http.c', llhttp_dir / 'llhttp.c',
    c_args: llhttp_args + '-w')
  llhttp = declare_dependency(link_with: llhttp_lib, compile_args: llhttp_args)
endif

# What needs no sockets, so that a fuzzer can link it.
inspect_parsers = declare_dependency(sources: files('head.c', 'mask.c'),
  dependencies: [base_dep, llhttp, dependency('openssl', version: '>= 3')])

inspect_dep = declare_dependency(
  sources: files(
    'anchors.c', 'authority.c', 'body.c', 'exchange.c', 'inbound.c', 'outbound.c', 'override.c',
    'peer.c', 'request.c', 'session.c', 'swap.c', 'tls.c',
  ),
  dependencies: [inspect_parsers, dependency('libevent_core')])
