changes_lib = static_library('changes', 'baseline.c', 'check.c', 'log.c', 'repair.c',
  dependencies: plan_dep)
changes_dep = declare_dependency(link_with: changes_lib, dependencies: plan_dep)
