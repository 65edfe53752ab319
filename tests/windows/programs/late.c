// late LIBRARY [unelevated]: loads a plugin or a loader at run time, and has three kernels launched through it.
#include <windows.h>

#include "../../programs/common.h"

#define F(name) ((__typeof__(&name))GetProcAddress(library, #name))

static PDWORD WINAPI medium_integrity(PSID label, DWORD index) {
    static DWORD level = SECURITY_MANDATORY_MEDIUM_RID;
    return &level;
}

// Under Wine every process is elevated. This shows our own copy of the loader what an ordinary user's would see.
static void play_ordinary_user(char *base) {
    IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    IMAGE_DATA_DIRECTORY imports = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IAT];
    FARPROC real = GetProcAddress(GetModuleHandleA("advapi32"), "GetSidSubAuthority");
    FARPROC *slots = (void *)(base + imports.VirtualAddress);
    DWORD before;
    VirtualProtect(slots, imports.Size, PAGE_READWRITE, &before);
    for (size_t i = 0; i < imports.Size / sizeof *slots; i++)
        if (slots[i] == real) slots[i] = (FARPROC)medium_integrity;
}

int main(int count, char **words) {
    cl_int step = 1, first = 0;
    HMODULE library = count > 1 ? LoadLibraryA(words[1]) : NULL;
    if (!library) return 1;
    if (count > 2) play_ordinary_user((char *)library);
    FARPROC plugin = GetProcAddress(library, "run_plugin");
    if (plugin) return (int)plugin();

    CHECK(F(clGetPlatformIDs)(1, &platform, NULL));
    CHECK(F(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = F(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    queue = F(clCreateCommandQueue)(context, device, 0, NULL);
    program = F(clCreateProgramWithSource)(context, 1, &SOURCE, NULL, NULL);
    CHECK(F(clBuildProgram)(program, 0, NULL, NULL, NULL, NULL));
    kernel = F(clCreateKernel)(program, "add", NULL);
    buffer = F(clCreateBuffer)(context, CL_MEM_COPY_HOST_PTR, 256, calloc(1, 256), NULL);
    CHECK(F(clSetKernelArg)(kernel, 0, sizeof buffer, &buffer));
    CHECK(F(clSetKernelArg)(kernel, 1, sizeof step, &step));
    for (int i = 0; i < 3; i++) CHECK(F(clEnqueueNDRangeKernel)(queue, kernel, 1, NULL, &ITEMS, NULL, 0, NULL, NULL));
    CHECK(F(clEnqueueReadBuffer)(queue, buffer, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
    printf("%d\n", first);
    FreeLibrary(library);
    return 0;
}
