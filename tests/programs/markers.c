// Programs that mark ranges, and pause themselves.
#include "common.h"

#include <pthread.h>

#ifdef LINKED_TO_AMD
int amdtInitializeActivityLogger(void), amdtEndMarker(void), clEndPerfMarkerAMD(void);
int amdtBeginMarker(const char *, const char *, const char *), amdtEndMarkerEx(const char *, const char *, const char *);
int clBeginPerfMarkerAMD(const char *, const char *), amdtStopProfiling(int), amdtResumeProfiling(int);
#else
#define CLSCOPE_AMD_MARKERS
#endif
#include "../../include/clscope.h"

static void *launch_three(void *unused) {
    launch(3);
    return NULL;
}

// Each of 4 frames has 2 launches in "inner", 1 of its own and 3 on another thread. 5 come before, and 7 after.
static void frames(void) {
    clscope_range_begin("set-up");
    set_up(0);
    launch(5);
    clscope_range_end();
    for (int frame = 0; frame < 4; frame++) {
        pthread_t worker;
        clscope_range_begin("frame");
        clscope_range_begin("inner");
        launch(2);
        clscope_range_end();
        launch(1);
        pthread_create(&worker, NULL, launch_three, NULL);
        pthread_join(worker, NULL);
        read_first();
        clscope_range_end();
    }
    launch(7);
    printf("%d\n", read_first());
}

// Launches once in each of 1000 windows, and twice between them.
static void windows(void) {
    clscope_pause();
    set_up(0);
    for (int i = 0; i < 1000; i++) {
        launch(2);
        clscope_resume();
        launch(1);
        CHECK(clFinish(queue));
        clscope_pause();
    }
}

static void careless(void) {
    char name[1000] = "";
    clscope_range_end();
    set_up(0);
    clscope_range_begin(NULL);
    clscope_range_end();
    clscope_range_begin(memset(name, 'x', sizeof name - 1));
    clscope_range_end();
    clscope_range_begin("\033[31m\xff");
    clscope_range_end();
    for (int i = 0; i < 100100; i++) {
        sprintf(name, "%d", i);
        clscope_range_begin(name);
        clscope_range_end();
    }
    for (int i = 0; i < 200; i++) clscope_range_begin("never ended");
    launch(1);
    read_first();
}

static void amd(void) {
    printf("%d", amdtInitializeActivityLogger());
    printf(" %d", amdtEndMarker());
    printf(" %d", amdtBeginMarker(NULL, NULL, NULL));
    set_up(0);
    amdtBeginMarker("draft", NULL, NULL);
    clBeginPerfMarkerAMD("old", "legacy");
    launch(2);
    clEndPerfMarkerAMD();
    amdtEndMarkerEx("final", "work", NULL);
    printf(" %d", amdtStopProfiling(7));
    printf(" %d", amdtStopProfiling(1));
    launch(5);
    printf(" %d\n", amdtResumeProfiling(7));
    read_first();
}

MAIN(CASE(frames), CASE(windows), CASE(careless), CASE(amd))
