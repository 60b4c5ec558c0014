if cmocka.found()
  executable('pretend', 'pretend.c', 'lesser_abi.c',
    dependencies: [base_dep, dependency('libseccomp')])
endif
