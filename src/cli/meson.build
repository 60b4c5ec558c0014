cli_dep = declare_dependency(
  sources: files('arguments.c', 'cmd_allow.c', 'cmd_doctor.c', 'cmd_logs.c', 'cmd_policy.c',
                 'cmd_run.c', 'cmd_why.c', 'doctor_checks.c', 'dry_run.c', 'dry_run_network.c',
                 'explain.c', 'main.c', 'names.c', 'policy_workspace.c', 'report.c', 'saved.c',
                 'saved_change.c', 'say.c', 'settings.c', 'settings_layers.c'),
  dependencies: [policy_dep, sandbox_dep])
