// Preloaded, it has three of the agent's appends to its log find the whole system out of open files.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

int open64(const char *path, int flags, ...) {
    static int appends;
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    if (strstr(path, ".log") && strcmp(program_invocation_short_name, "launches") == 0) {
        int append = __atomic_add_fetch(&appends, 1, __ATOMIC_RELAXED);
        if (append >= 5 && append < 8) return errno = ENFILE, -1;
    }
    return openat(AT_FDCWD, path, flags, mode);
}
