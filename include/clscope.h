/* Named ranges, and pausing, for programs that clscope records. C89 or C++; there is nothing to link.
 *
 *     clscope_range_begin("frame");  ...  clscope_range_end();
 *     { clscope_range scoped("frame");  ... }                       (C++)
 *     clscope_pause();  ...  clscope_resume();
 *
 * Without clscope each is a load and a branch. With CLSCOPE_DISABLE defined, each is nothing at all.
 * With CLSCOPE_AMD_MARKERS defined, this also stands in for AMD's CLPerfMarker.h and CXLActivityLogger.h.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef CLSCOPE_H
#define CLSCOPE_H

#if defined(__GNUC__)
#define CLSCOPE_FUNCTION static __inline__ __attribute__((unused))
#else
#define CLSCOPE_FUNCTION static __inline
#endif
#if defined(__cplusplus) && __cplusplus >= 201103L
#define CLSCOPE_NULL nullptr
#else
#define CLSCOPE_NULL 0
#endif
#define CLSCOPE_ABSENT (-4)

#if defined(__ELF__) && defined(__GNUC__) && !defined(CLSCOPE_DISABLE)

#ifdef __cplusplus
extern "C" {
#endif
typedef int (*clscope_entry_)(int action, const char *name, const char *group);

/* Weak, so that no library is needed. A setuid program is given no variable, and so loads nothing. */
static char *clscope_getenv_(const char *) __attribute__((weakref("secure_getenv")));
static void *clscope_dlopen_(const char *, int) __attribute__((weakref("dlopen")));
static void *clscope_dlsym_(void *, const char *) __attribute__((weakref("dlsym")));

CLSCOPE_FUNCTION int clscope_call_(int action, const char *name, const char *group) {
    static clscope_entry_ known;
    static int is_absent;
    clscope_entry_ entry;
    if (__atomic_load_n(&is_absent, __ATOMIC_RELAXED)) return CLSCOPE_ABSENT;
    entry = __atomic_load_n(&known, __ATOMIC_ACQUIRE);
    if (!entry) {
        const char *path = clscope_getenv_ ? clscope_getenv_("CLSCOPE_AGENT_PATH") : CLSCOPE_NULL;
        void *agent = path && clscope_dlopen_ ? clscope_dlopen_(path, 1) : CLSCOPE_NULL;
        void *found = agent ? clscope_dlsym_(agent, "clscope_marker") : CLSCOPE_NULL;
        __atomic_store_n(&is_absent, !found, __ATOMIC_RELAXED);
        if (!found) return CLSCOPE_ABSENT;
        __builtin_memcpy(&entry, &found, sizeof entry);
        __atomic_store_n(&known, entry, __ATOMIC_RELEASE);
    }
    return entry(action, name, group);
}
#ifdef __cplusplus
}
#endif

#elif defined(_WIN32) && !defined(CLSCOPE_DISABLE)

#ifdef __cplusplus
extern "C" {
#endif
typedef int(__cdecl *clscope_entry_)(int action, const char *name, const char *group);

/* As <windows.h> has them, which may come before or after. */
struct HINSTANCE__;
#ifdef _WIN64
#define CLSCOPE_AGENT "clscope-agent64.dll"
#ifdef __GNUC__
__extension__ typedef long long(__stdcall *clscope_found_)();
#else
typedef __int64(__stdcall *clscope_found_)();
#endif
#else
#define CLSCOPE_AGENT "clscope-agent32.dll"
typedef int(__stdcall *clscope_found_)();
#endif
#ifndef _WINBASE_
__declspec(dllimport) struct HINSTANCE__ *__stdcall GetModuleHandleA(const char *);
__declspec(dllimport) clscope_found_ __stdcall GetProcAddress(struct HINSTANCE__ *, const char *);
__declspec(dllimport) unsigned long __stdcall GetEnvironmentVariableA(const char *, char *, unsigned long);
__declspec(dllimport) unsigned long __stdcall GetLastError(void);
__declspec(dllimport) void __stdcall SetLastError(unsigned long);
#endif

/* It loads nothing: clscope has put the agent in before main(), though after DLLs' constructors. */
CLSCOPE_FUNCTION int clscope_call_(int action, const char *name, const char *group) {
    static volatile clscope_entry_ known;
    static volatile int is_absent;
    if (is_absent) return CLSCOPE_ABSENT;
    if (!known) {
        unsigned long error = GetLastError();
        struct HINSTANCE__ *agent = (struct HINSTANCE__ *)GetModuleHandleA(CLSCOPE_AGENT);
        if (agent) known = (clscope_entry_)(void (*)(void))GetProcAddress(agent, "clscope_marker");
        is_absent = !agent && !GetEnvironmentVariableA("CLSCOPE_AGENT_PATH", CLSCOPE_NULL, 0);
        SetLastError(error);
        if (!known) return CLSCOPE_ABSENT;
    }
    return known(action, name, group);
}
#ifdef __cplusplus
}
#endif

#else
CLSCOPE_FUNCTION int clscope_call_(int action, const char *name, const char *group) {
    (void)action, (void)name, (void)group;
    return CLSCOPE_ABSENT;
}
#endif

/* Ranges nest within a thread. The name is copied, up to 256 bytes. */
CLSCOPE_FUNCTION void clscope_range_begin(const char *name) { clscope_call_(0, name, CLSCOPE_NULL); }
CLSCOPE_FUNCTION void clscope_range_end(void) { clscope_call_(1, CLSCOPE_NULL, CLSCOPE_NULL); }

/* These take effect at once, for every thread and process of the recording. They do not nest. */
CLSCOPE_FUNCTION void clscope_pause(void) { clscope_call_(2, CLSCOPE_NULL, CLSCOPE_NULL); }
CLSCOPE_FUNCTION void clscope_resume(void) { clscope_call_(3, CLSCOPE_NULL, CLSCOPE_NULL); }

#ifdef __cplusplus
class clscope_range {
public:
    explicit clscope_range(const char *name) { clscope_range_begin(name); }
    ~clscope_range() { clscope_range_end(); }

private:
    clscope_range(const clscope_range &);
    clscope_range &operator=(const clscope_range &);
};
#endif

#ifdef CLSCOPE_AMD_MARKERS
#define AL_SUCCESS 0
#define AP_SUCCESS 0
enum { AMDT_TRACE_PROFILING = 1, AMDT_PERF_COUNTER_PROFILING = 2, AMDT_CPU_PROFILING = 4, AMDT_ALL_PROFILING = 7 };

CLSCOPE_FUNCTION int amdtInitializeActivityLogger(void) { return clscope_call_(-1, CLSCOPE_NULL, CLSCOPE_NULL); }
CLSCOPE_FUNCTION int amdtFinalizeActivityLogger(void) { return amdtInitializeActivityLogger(); }
CLSCOPE_FUNCTION int amdtBeginMarker(const char *name, const char *group, const char *user) {
    (void)user;
    return name ? clscope_call_(0, name, group) : -5;
}
CLSCOPE_FUNCTION int amdtEndMarkerEx(const char *name, const char *group, const char *user) {
    (void)user;
    return clscope_call_(1, name, group);
}
CLSCOPE_FUNCTION int amdtEndMarker(void) { return clscope_call_(1, CLSCOPE_NULL, CLSCOPE_NULL); }
CLSCOPE_FUNCTION int amdtStopProfiling(int modes) { return clscope_call_(modes & 3 ? 2 : -1, CLSCOPE_NULL, CLSCOPE_NULL); }
CLSCOPE_FUNCTION int amdtResumeProfiling(int modes) { return clscope_call_(modes & 3 ? 3 : -1, CLSCOPE_NULL, CLSCOPE_NULL); }
CLSCOPE_FUNCTION int amdtStopProfilingEx(void) { return amdtStopProfiling(AMDT_CPU_PROFILING); }
CLSCOPE_FUNCTION int amdtResumeProfilingEx(void) { return amdtResumeProfiling(AMDT_CPU_PROFILING); }
CLSCOPE_FUNCTION int clInitializePerfMarkerAMD(void) { return amdtInitializeActivityLogger(); }
CLSCOPE_FUNCTION int clFinalizePerfMarkerAMD(void) { return amdtFinalizeActivityLogger(); }
CLSCOPE_FUNCTION int clBeginPerfMarkerAMD(const char *name, const char *group) { return amdtBeginMarker(name, group, ""); }
CLSCOPE_FUNCTION int clEndPerfMarkerAMD(void) { return amdtEndMarker(); }

#ifdef __cplusplus
struct amdtScopedMarker {
    amdtScopedMarker(const char *name, const char *group, const char *user = "") { amdtBeginMarker(name, group, user); }
    ~amdtScopedMarker() { amdtEndMarker(); }
};
#endif
#endif

#endif
