driver_lib = static_library('driver', 'cgroup.c', 'native.c', 'select.c', 'subid.c',
  dependencies: plan_dep)
driver_dep = declare_dependency(link_with: driver_lib, dependencies: plan_dep)
