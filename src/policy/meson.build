policy_lib = static_library('policy',
  'document.c', 'entry.c', 'flags.c', 'load.c', 'loader.c', 'merge.c', 'network.c',
  'network_requests.c', 'option.c', 'profile.c', 'show.c', 'toml.c', 'trust.c', 'value.c', 'value_agent.c', 'value_network.c',
  dependencies: [egress_dep, yaml, jansson])
policy_dep = declare_dependency(link_with: policy_lib, dependencies: [egress_dep, yaml, jansson])
