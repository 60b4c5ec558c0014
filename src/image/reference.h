/* Image references, as in registry.example.com:5000/team/tool:1.2@sha256:... */
#pragma once

#include "base/arena.h"
#include "base/err.h"

#define REFERENCE_HUB "docker.io"

struct reference {
	const char *registry;   /* HOST[:PORT]; Docker Hub's name where the text has none */
	const char *repository; /* with "library/" where Docker Hub implies it */
	const char *tag;    /* "latest" where there is neither tag nor digest; else may be NULL */
	const char *digest; /* "sha256:HEX", or NULL */
};

int reference_parse(struct arena *arena, const char *text, struct reference *reference,
		    struct err *err);
/* The one spelling under which the store knows it. A digest takes the tag's place. */
const char *reference_text(struct arena *arena, const struct reference *reference);

/* "sha256:" and 64 lower-case hexadecimal digits, which makes it safe in a path or a URL. */
bool reference_is_digest(const char *text);
/* Fails for any other text. The specification leaves sha512 and the like optional. */
int reference_check_digest(const char *text, struct err *err);
/* The one spelling of HOST[:PORT]: lower case, and REFERENCE_HUB for each of Docker Hub's names. */
const char *reference_registry(struct arena *arena, const char *host);
/* The HOST[:PORT] that answers for the reference's registry. */
const char *reference_server(const struct reference *reference);
