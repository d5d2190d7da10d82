#include "formats/download.h"

#include <string.h>
#include <strings.h>

const char *sg_failed_download(const void *bytes, size_t length) {
    static const char page[] = "a web page in HTML, such as a failed download leaves";
    static const char message[] = "a server's \"not found\", such as a failed download leaves";
    static const struct {
        const char *start, *what;
    } signs[] = {
        {"version https://git-lfs", "a Git LFS pointer, not the file itself: fetch that with 'git lfs pull'"},
        {"<!doctype html", page},
        {"<html", page},
        {"<head", page},
        {"<body", page},
        {"<!--", page},
        {"404: not found", message},
        {"entry not found", message},
        {"<?xml", "an XML document, such as a failed download leaves"},
    };
    const char *text = bytes;
    for (; length && *text && strchr(" \t\r\n\xEF\xBB\xBF", *text); length--) text++;
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (length >= strlen(signs[i].start) &&
            strncasecmp(text, signs[i].start, strlen(signs[i].start)) == 0)
            return signs[i].what;
    return NULL;
}
