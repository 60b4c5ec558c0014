/* What the keeper tells hutch-gate about the host, once. */
#pragma once

#include "wire/codec.h"

/* Text is empty where the host has none. */
struct gate_setup {
	const char *https_proxy, *http_proxy, *no_proxy;
	strings ca_files; /* PEM bundles that the host trusts beyond its system's store */
	strings ca_dirs;  /* and hashed directories */
	const char *ssh_agent;
};

void gate_setup_codec(struct codec *codec, struct gate_setup *setup);
