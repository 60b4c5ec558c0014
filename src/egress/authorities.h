/* Where systems keep the CAs that they trust. Both lists end with NULL. */
#pragma once

/* The first that exists counts. A system's other names for its bundle are links to the same file.
 */
extern const char *const system_ca_bundles[];
/* Hashed, so that OpenSSL finds one certificate without reading all. */
extern const char *const system_ca_dirs[];
