cli_dep = declare_dependency(
  sources: files('cmd_doctor.c', 'cmd_policy.c', 'cmd_run.c', 'doctor_checks.c', 'dry_run.c', 'dry_run_network.c',
                 'main.c', 'policy_workspace.c', 'report.c', 'say.c', 'settings.c',
                 'settings_layers.c'),
  dependencies: [policy_dep, sandbox_dep])
