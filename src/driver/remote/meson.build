remote_sources = files('dialler.c', 'ferry.c', 'note.c', 'refusals.c', 'remote.c')
