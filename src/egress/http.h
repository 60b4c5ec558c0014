/* Facts about HTTP that the policy, the planner and the gate share. */
#pragma once

#define HTTP_PORT 80
#define HTTPS_PORT 443

/* What a method or the name of a header is made of (RFC 9110, 5.6.2). */
#define HTTP_TOKEN_BYTES \
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~"
