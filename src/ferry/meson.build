errand_dep = declare_dependency(
  link_with: static_library('errand', 'errand.c', dependencies: bridge_dep), dependencies: bridge_dep)
ferry_dep = declare_dependency(sources: files('main.c'), dependencies: [errand_dep, filters_dep])
