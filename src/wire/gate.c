/* The encoding of the gate's setup. */
#include "wire/gate.h"

void gate_setup_codec(struct codec *codec, struct gate_setup *setup)
{
	codec_text(codec, &setup->https_proxy);
	codec_text(codec, &setup->http_proxy);
	codec_text(codec, &setup->no_proxy);
	codec_strings(codec, &setup->ca_files);
	codec_strings(codec, &setup->ca_dirs);
	codec_text(codec, &setup->ssh_agent);
}
