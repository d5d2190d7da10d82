/* Shields a library that heeds the locale from the host program's, on the calling thread alone. */
#ifndef SG_BASE_TEXT_THREAD_LOCALE_H
#define SG_BASE_TEXT_THREAD_LOCALE_H

#include <locale.h>

/* The "C" locale, with the character set of the one named. Nothing changes if that is missing. */
static inline locale_t sg_enter_locale(const char *name) {
    locale_t entered = newlocale(LC_CTYPE_MASK, name, (locale_t)0);
    return entered ? uselocale(entered) : (locale_t)0;
}

static inline void sg_leave_locale(locale_t before) {
    if (before) freelocale(uselocale(before));
}

#endif
