subdir('docker')
subdir('engine')
subdir('kubernetes')
subdir('podman')
subdir('remote')
subdir('vm')
driver_lib = static_library('driver', docker_sources, engine_sources, kubernetes_sources,
    podman_sources,
    remote_sources, vm_sources,
    'await.c',
    'cgroup.c',
    'cure.c',
    'excerpt.c',
    'native.c',
    'select.c',
    'slip.c',
    'subid.c',
  dependencies: [errand_dep, image_dep])
driver_dep = declare_dependency(link_with: driver_lib, dependencies: [errand_dep, image_dep])
