// interpreter VERSION: passes for a Python of that version, whose thread's state leads into unmapped memory.
#include "common.h"

char PyCode_Type, PyUnicode_Type, PyBytes_Type;
static const char *version;
static size_t state[32];

const char *Py_GetVersion(void) { return version; }
int Py_IsInitialized(void) { return 1; }
void *PyGILState_GetThisThreadState(void) { return state; }

int main(int count, char **words) {
    if (count < 2) return 64;
    version = words[1];
    for (size_t i = 0; i < COUNT(state); i++) state[i] = 0x10000;
    find_device();
    create_queue(0);
    for (int i = 0; i < 100; i++) CHECK(clFinish(queue));
    puts("done");
    return 0;
}
