trail_sources = files('audit.c', 'control.c', 'control_client.c', 'digest.c', 'event_json.c',
  'live_rules.c', 'profile_advice.c', 'trail.c')

sandbox_lib = static_library('sandbox', trail_sources,
  'agent/config.c', 'agent/home.c', 'agent/login.c', 'agent/login_store.c', 'agent/redact.c',
  'agent/seed.c',
  'agent_state.c', 'console.c', 'gateway.c', 'keeper.c', 'markers.c', 'publish.c', 'launch.c', 'limits.c', 'record.c', 'run.c', 'state.c', 'watcher.c',
  dependencies: [changes_dep, driver_dep])
sandbox_dep = declare_dependency(link_with: sandbox_lib,
  dependencies: [changes_dep, driver_dep, policy_dep])
