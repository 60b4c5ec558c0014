egress_lib = static_library('egress', 'event.c', dependencies: wire_dep)
egress_dep = declare_dependency(link_with: egress_lib, dependencies: wire_dep)
