sandbox_lib = static_library('sandbox',
  'agent_state.c', 'console.c', 'keeper.c', 'launch.c', 'limits.c', 'record.c', 'run.c', 'state.c', 'watcher.c',
  dependencies: [changes_dep, driver_dep])
sandbox_dep = declare_dependency(link_with: sandbox_lib, dependencies: [changes_dep, driver_dep])
