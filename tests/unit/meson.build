cmocka = dependency('cmocka', required: get_option('tests'), disabler: true)

foreach name, dependency : {
  'base': base_dep,
  'bridge_ends': bridge_dep,
  'bridge_line': bridge_dep,
  'bridge_passing': bridge_dep,
  'caller': caller_dep,
  'certificates': plan_dep,
  'checkpoint': changes_dep,
  'diff': changes_dep,
  'docker': driver_dep,
  'excerpt': driver_dep,
  'gate': gate_parsers,
  'git': git_dep,
  'history': changes_dep,
  'kubernetes': driver_dep,
  'manifest': image_dep,
  'objects': changes_dep,
  'stage': changes_dep,
  'store': unpack_dep,
  'registry': registry_parsers,
  'guest': plan_dep,
  'podman': driver_dep,
  'select': driver_dep,
  'service': sandbox_dep,
  'sftp': sftp_dep,
  'trail': sandbox_dep,
  'transfer': transfer_dep,
  'wire': wire_dep,
  'workspace_root': workspace_root_dep,
  'policy': policy_dep,
  'policy_document': policy_dep,
  'address': egress_dep,
  'patterns': egress_dep,
  'decide': policy_dep,
  'decide_request': policy_dep,
}
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [dependency, cmocka],
    c_args: '-Wno-unused-parameter'))
endforeach

test('guard', executable('test_guard', 'test_guard.c', dependencies: [guard_dep, cmocka],
  c_args: '-Wno-unused-parameter'), args: files('guard_cases.tsv'))
