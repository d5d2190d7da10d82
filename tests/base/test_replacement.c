/* On a file system without nameless files, such as NFS, which a wrapped open() stands in for. */
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system/replacement.h"
#include "support/testing.h"
#include "support/whole_file.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's name */
int __wrap_open64(const char *path, int flags, ...);
int __wrap_open64(const char *path, int flags, ...) {
    (void)path, (void)flags;
    errno = EOPNOTSUPP;
    return -1;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static size_t count_temporaries(void) {
    glob_t found;
    size_t count = glob(".symgraph-*", 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static sg_replacement begin(const char *content) {
    sg_replacement replacement;
    ck_assert_ptr_null(sg_replacement_open(&replacement, "out"));
    fputs(content, replacement.stream);
    fflush(replacement.stream);
    ck_assert_uint_eq(count_temporaries(), 1);
    return replacement;
}

static void assert_only_file_holds(const char *content) {
    char *bytes;
    size_t length;
    ASSERT_OK(read_whole_file("out", &bytes, &length));
    ck_assert_str_eq(bytes, content);
    ck_assert_uint_eq(count_temporaries(), 0);
    free(bytes);
}

START_TEST(a_named_temporary_never_stays) {
    char folder[] = "/tmp/symgraph-replacement-XXXXXX";
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    sg_replacement replacement = begin("whole");
    ck_assert_ptr_null(sg_replacement_commit(&replacement));
    assert_only_file_holds("whole");

    replacement = begin("abandoned");
    sg_replacement_abandon(&replacement);
    assert_only_file_holds("whole");

    replacement = begin("interrupted");
    sg_replacements_remove_all();
    assert_only_file_holds("whole");
    sg_replacement_abandon(&replacement);
    ck_assert(unlink("out") == 0 && rmdir(folder) == 0);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_named_temporary_never_stays);
}
