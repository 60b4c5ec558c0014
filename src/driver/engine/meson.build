engine_sources = files(
  'description.c',
  'guest.c',
  'launch.c',
  'layout.c',
  'note.c',
  'survey.c',
)
