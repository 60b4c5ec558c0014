if cmocka.found()
  executable('pretend', 'pretend.c', dependencies: [base_dep, dependency('libseccomp')])
endif
