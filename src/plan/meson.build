subdir('certificates')
subdir('learn')
plan_lib = static_library('plan', certificate_sources, learn_sources,
  'base_url.c', 'seeds.c',
  'agent_state.c', 'network.c', 'resolver.c',
  'environment.c', 'etc.c', 'gaps.c', 'git_identity.c', 'grants.c', 'hidden.c', 'host.c',
  'mounts.c', 'places.c', 'plan.c', 'protections.c', 'rules.c', 'secrets.c', 'system.c',
  'toolchains.c', 'tracked.c', 'view.c', 'workspace.c',
  dependencies: [git_dep, egress_dep])
plan_dep = declare_dependency(link_with: plan_lib, dependencies: [git_dep, egress_dep])
