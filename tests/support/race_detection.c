/* Linked into the threaded tests of a ThreadSanitizer build, which cannot see into oneDNN. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* oneDNN's own calls of malloc, memcpy and the like are ordered by atomics that the sanitizer cannot see.
 * Nothing that our code does is suppressed. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer chooses the name. */
const char *__tsan_default_suppressions(void) {
    return "called_from_lib:libdnnl.so\n";
}
