/* Reads and writes the netrc format. The files are the user's, and may be malformed. */
#include "plan/learn/netrc.h"

struct reader {
	struct arena *arena;
	const char *at;
	struct source source;
};

static void advance(struct reader *reader, size_t len)
{
	for (; len; len--)
		reader->source.line += *reader->at++ == '\n';
}

/* "" at the end. */
static const char *next_word(struct reader *reader)
{
	autobuf struct buf word = { 0 };

	advance(reader, strspn(reader->at, " \t\r\n"));

	bool quoted = *reader->at == '"';
	advance(reader, quoted);
	while (*reader->at && (quoted ? *reader->at != '"' : !strchr(" \t\r\n", *reader->at))) {
		advance(reader, quoted && reader->at[0] == '\\' && reader->at[1]);
		buf_add_char(&word, *reader->at);
		advance(reader, 1);
	}
	advance(reader, quoted && *reader->at);
	return arena_strdup(reader->arena, buf_text(&word));
}

static void skip_macro(struct reader *reader)
{
	const char *end = strstr(reader->at, "\n\n");

	advance(reader, end ? (size_t)(end - reader->at) : strlen(reader->at));
}

void netrc_read(struct lesson *lesson, const char *path, struct netrc *netrc)
{
	struct netrc_entry unused, *entry = &unused;
	struct tool_file file;

	if (!lesson_read(lesson, path, &file))
		return;

	struct reader reader = { lesson->arena, file.text, file.source };
	reader.source.line = 1;
	while (*reader.at) {
		const char *word = next_word(&reader);

		if (word[0] == '#') {
			advance(&reader, strcspn(reader.at, "\n"));
		} else if (text_equal(word, "machine")) {
			const char *machine = next_word(&reader);

			vec_push(lesson->arena, &netrc->entries,
				 (struct netrc_entry){ machine, { "", "" }, reader.source });
			entry = &netrc->entries.items[netrc->entries.len - 1];
		} else if (text_equal(word, "default")) {
			entry = &unused;
		} else if (text_equal(word, "login")) {
			entry->login.user = next_word(&reader);
		} else if (text_equal(word, "password")) {
			entry->login.password = next_word(&reader);
		} else if (text_equal(word, "account")) {
			next_word(&reader);
		} else if (text_equal(word, "macdef")) {
			skip_macro(&reader);
		}
	}
}

struct netrc netrc_of_user(struct lesson *lesson)
{
	struct netrc netrc = { 0 };

	netrc_read(lesson, lesson_path(lesson, "NETRC", "~/.netrc"), &netrc);
	return netrc;
}

const struct netrc_entry *netrc_find(const struct netrc *netrc, const struct mirror *mirror)
{
	vec_each(entry, &netrc->entries)
		if (strcasecmp(entry->machine, mirror->host) == 0 ||
		    strcasecmp(entry->machine, mirror->url.authority) == 0)
			return entry;
	return NULL;
}

void netrc_write(struct buf *out, const char *machine, struct login login)
{
	if (!login.user || strpbrk(login.user, " \t\r\n\""))
		return;
	buf_printf(out, "machine %s", machine);
	if (*login.user)
		buf_printf(out, " login %s", login.user);
	if (*login.password)
		buf_printf(out, " password %s", login.password);
	buf_add_char(out, '\n');
}
