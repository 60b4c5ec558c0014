/* Walks DER as far as it takes to tell a certificate and to find one. The input is untrusted. */
#include "plan/certificates/der.h"

#define LONG_LENGTH 0x80
#define LENGTH_MAX_BYTES 3

struct bytes der_take(struct bytes *from, unsigned char tag)
{
	const unsigned char *at = (const unsigned char *)from->data;
	size_t header = 2;

	if (!at || from->len < header || at[0] != tag)
		return (struct bytes){ 0 };

	size_t len = at[1];
	if (len & LONG_LENGTH) {
		size_t count = len - LONG_LENGTH;

		if (!count || count > LENGTH_MAX_BYTES || count > from->len - header)
			return (struct bytes){ 0 };
		for (len = 0; count; count--)
			len = len << 8 | at[header++];
	}
	if (len > from->len - header)
		return (struct bytes){ 0 };

	struct bytes contents = { from->data + header, len };
	from->data += header + len;
	from->len -= header + len;
	return contents;
}

struct bytes der_first(struct bytes from, unsigned char tag)
{
	return der_take(&from, tag);
}

struct bytes der_take_certificate(struct bytes *from)
{
	/* Serial number, algorithm, issuer, validity, subject and public key (RFC 5280, 4.1). */
	static const unsigned char fields[] = { DER_INTEGER,  DER_SEQUENCE, DER_SEQUENCE,
						DER_SEQUENCE, DER_SEQUENCE, DER_SEQUENCE };
	struct bytes whole = *from, parts = der_take(from, DER_SEQUENCE);
	struct bytes signed_part = der_take(&parts, DER_SEQUENCE);

	der_take(&signed_part, DER_CONTEXT_0); /* the version, which the first leaves out */
	array_each(tag, fields)
		if (!der_take(&signed_part, *tag).data)
			return (struct bytes){ 0 };
	if (!der_take(&parts, DER_SEQUENCE).data || !der_take(&parts, DER_BIT_STRING).data ||
	    parts.len)
		return (struct bytes){ 0 };
	whole.len -= from->len;
	return whole;
}
