project('hutch', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.61',
  default_options: [
    'c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true',
  ])

cc = meson.get_compiler('c')
sanitized = get_option('b_sanitize') != 'none'

add_project_arguments('-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', language: 'c')
add_project_arguments(cc.get_supported_arguments(
  '-Wconversion', '-Wshadow', '-Wformat=2', '-Wvla', '-Wundef', '-Wwrite-strings',
  '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wimplicit-fallthrough', '-Wpointer-arith',
  '-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection',
  '-ffunction-sections', '-fdata-sections',
), language: 'c')
if sanitized
  add_project_arguments('-fno-sanitize-recover=all', language: 'c')
elif get_option('optimization') != '0'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now,--gc-sections', language: 'c')

# By name, not by path, so that a static program gets the archive and any other the shared library.
foreach name, package : {'yaml': 'yaml-0.1', 'jansson': 'jansson'}
  found = dependency(package)
  set_variable(name, declare_dependency(dependencies: found.partial_dependency(compile_args: true),
    link_args: ['-L' + found.get_variable('libdir'), '-l' + name]))
endforeach
# Loading three libraries would be a tenth of a launch.
static_hutch = get_option('static').require(
  not sanitized and cc.links('int main(void) { return 0; }', name: 'static libyaml and jansson',
    args: ['-fPIE', '-static-pie'], dependencies: [yaml, jansson]),
  error_message: 'it needs libyaml.a and libjansson.a, and no sanitizer').allowed()

# hutch finds its files relative to itself, so an installed tree can be moved.
helper_dir = get_option('libexecdir') / 'hutch'
data_dir = get_option('datadir') / 'hutch'
bin_to_prefix = '.'
foreach component : get_option('bindir').split('/')
  bin_to_prefix = bin_to_prefix / '..'
endforeach

config = configuration_data()
config.set_quoted('HUTCH_VERSION', meson.project_version())
config.set_quoted('HUTCH_HELPER_DIR', bin_to_prefix / helper_dir)
config.set_quoted('HUTCH_DATA_DIR', bin_to_prefix / data_dir)
configure_file(output: 'config.h', configuration: config)
includes = include_directories('.', 'src')

# Each folder depends only on those before it.
foreach folder : [
  'base', 'wire', 'bridge', 'git', 'transfer', 'egress', 'policy', 'plan', 'init', 'inside', 'userns', 'gate',
  'ferry', 'hatch', 'image', 'changes', 'guard', 'hook', 'driver', 'sandbox', 'ssh', 'cli',
]
  subdir('src' / folder)
endforeach

hutch = executable('hutch', dependencies: cli_dep, pie: true,
  link_args: static_hutch ? '-static-pie' : [], install: true)
# Static, so that it starts fast and needs nothing from the tree it runs in. Sanitizers cannot be.
hutch_init = executable('hutch-init', dependencies: init_dep,
  pie: true, link_args: sanitized ? [] : '-static-pie',
  install: true, install_dir: helper_dir)

# Static, so that no library can be slipped into the one program that AppArmor gives namespaces.
executable('hutch-userns', dependencies: userns_dep, override_options: ['b_sanitize=none'],
  pie: true, link_args: '-static-pie', install: true, install_dir: helper_dir)

# The first process of a virtual machine, where there is no libc.
executable('hutch-machine', dependencies: machine_dep, override_options: ['b_sanitize=none'],
  pie: true, link_args: '-static-pie', install: true, install_dir: helper_dir)

executable('hutch-gate', dependencies: gate_dep, install: true, install_dir: helper_dir)
executable('hutch-ferry', dependencies: ferry_dep, install: true, install_dir: helper_dir)

# It must run in an image without libc, so it is static in every build.
executable('hutch-inside', dependencies: inside_dep, override_options: ['b_sanitize=none'],
  pie: true, link_args: '-static-pie', install: true, install_dir: helper_dir)
# It runs in others' programs, with their C library, and defines functions that these flags rename.
shared_module('hutch-preload', preload_sources, name_prefix: '', include_directories: includes,
  override_options: ['b_sanitize=none'], link_args: ['-nostdlib', '-Wl,-z,lazy'],
  c_args: ['-U_FILE_OFFSET_BITS', '-U_FORTIFY_SOURCE'], install: true, install_dir: helper_dir)
executable('hutch-hatch', dependencies: hatch_dep, pie: false,
  override_options: ['b_sanitize=none', 'b_pie=false', 'b_coverage=false'],
  install: true, install_dir: helper_dir)
executable('hutch-image', dependencies: [intake_dep, registry_dep],
  install: true, install_dir: helper_dir)
executable('hutch-ssh', dependencies: proxy_dep, install: true, install_dir: helper_dir)

# Beside the helpers, whose directory the script takes for its own. The copies serve a build tree.
foreach name : ['hutch.apparmor', 'install-apparmor']
  configure_file(input: 'apparmor' / name, output: name, copy: true, install_dir: helper_dir)
endforeach

subdir('profiles')
subdir('man')
subdir('schema')
subdir('completions')
subdir('tests/unit')
subdir('tests/helpers')
subdir('tests/fuzz')
