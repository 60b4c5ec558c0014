subdir('certificates')
subdir('learn')
plan_lib = static_library('plan', certificate_sources, learn_sources,
  'agent_state.c', 'base_url.c', 'environment.c', 'etc.c', 'gaps.c', 'git_identity.c', 'grants.c',
  'hidden.c', 'host.c', 'mounts.c', 'network.c', 'places.c', 'plan.c', 'protections.c',
  'resolver.c', 'rules.c', 'secrets.c', 'seeds.c', 'system.c', 'toolchains.c', 'tracked.c',
  'user_settings.c', 'view.c', 'workspace.c', 'written.c',
  dependencies: [git_dep, policy_dep])
plan_dep = declare_dependency(link_with: plan_lib, dependencies: [git_dep, policy_dep])
