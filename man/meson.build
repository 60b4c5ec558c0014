# The options come from the table, through a program that has to run during the build.
man = get_option('man').require(meson.can_run_host_binaries())
scdoc = find_program('scdoc', required: man, native: true)

if scdoc.found()
  add_options = executable('add-options', 'add_options.c', dependencies: policy_dep)
  source = custom_target('hutch.1.full.scd', input: 'hutch.1.scd', output: 'hutch.1.full.scd',
    command: add_options, feed: true, capture: true)
  custom_target('hutch.1', input: source, output: 'hutch.1',
    command: scdoc, feed: true, capture: true,
    install: true, install_dir: get_option('mandir') / 'man1')
endif
