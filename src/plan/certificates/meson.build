certificate_sources = files(
  'bundles.c', 'cache.c', 'certificates.c', 'der.c', 'java.c', 'keystore.c', 'pem.c', 'sources.c')
