// A DLL that is linked to OpenCL.dll, and lets go of its buffer only after Windows has killed the other threads.
#include <windows.h>

#include "../../programs/common.h"

__declspec(dllexport) INT_PTR run_plugin(void) {
    set_up(0);
    launch(3);
    printf("%d\n", read_first());
    fflush(stdout);
    return 0;
}

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved) {
    if (reason == DLL_PROCESS_ATTACH && getenv("CALL_EARLY")) clGetPlatformIDs(1, &platform, NULL);
    if (reason == DLL_PROCESS_DETACH && buffer) clReleaseMemObject(buffer);
    return TRUE;
}
