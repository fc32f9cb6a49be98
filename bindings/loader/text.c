/* The few string functions that the auditor needs. */
#include "audit.h"

const char *write_at(struct text *text, size_t length, const char *const parts[]) {
    for (; *parts; parts++)
        for (const char *at = *parts; *at && length + 1 < sizeof text->bytes; at++) text->bytes[length++] = *at;
    text->bytes[text->length = length] = 0;
    return text->bytes;
}

const char *after(const char *string, const char *prefix) {
    while (*prefix && *string == *prefix) string++, prefix++;
    return *prefix ? NULL : string;
}

bool equal(const char *first, const char *second) {
    const char *rest = after(first, second);
    return rest && !*rest;
}

const char *last(const char *string, const char *part) {
    const char *found = NULL;
    for (; *string; string++)
        if (after(string, part)) found = string;
    return found;
}

const char *file_name(const char *path) {
    const char *slash = last(path, "/");
    return slash ? slash + 1 : path;
}
