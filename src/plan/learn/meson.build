learn_sources = files('learn.c')
