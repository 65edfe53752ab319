// What a program may do on Windows. It is linked to OpenCL.dll.
#include <windows.h>

#include "../../programs/common.h"

static void work(long launches) {
    set_up(0);
    launch(launches);
    printf("%d\n", read_first());
    fflush(stdout);
}

static DWORD WINAPI launch_ten(void *unused) {
    launch(10);
    return 0;
}

static volatile int called_back;

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *data) { called_back = status_of(event) == 0; }

// 3,021 launches: enough to fill several chunks, from threads that end, with a callback.
static void busy(void) {
    cl_command_queue_properties properties;
    cl_event event;
    work(3000);
    for (int i = 0; i < 2; i++) WaitForSingleObject(CreateThread(NULL, 0, launch_ten, NULL, 0, NULL), INFINITE);
    launch_on(queue, NULL, &event);
    CHECK(clSetEventCallback(event, CL_COMPLETE, on_complete, NULL));
    CHECK(clFinish(queue));
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL));
    FARPROC found = GetProcAddress(GetModuleHandleA("OpenCL.dll"), "clFinish");
    printf("%d %d %d %d\n", read_first(), await(&called_back), (int)properties, ((__typeof__(&clFinish))found)(NULL));
    for (int i = 0; i < 50000; i++) {
        SetLastError(1234);
        clRetainKernel(NULL);
        CHECK(GetLastError() - 1234);
    }
}

static void five(void) { work(5); }

static void terminated(void) {
    work(7);
    TerminateProcess(GetCurrentProcess(), 70000);
}

static void faulting(void) {
    work(7);
    // The runtime's compiler installs a filter that would print a stack trace.
    SetUnhandledExceptionFilter(NULL);
    SetErrorMode(SEM_NOGPFAULTERRORBOX);
    *(volatile int *)(size_t)(error + 8) = 1;
}

// As Windows' own handler does. Wine's exits with 0.
static BOOL WINAPI on_ctrl_c(DWORD event) { ExitProcess(STATUS_CONTROL_C_EXIT); }

static void interrupted(void) {
    work(7);
    SetConsoleCtrlHandler(on_ctrl_c, TRUE);
    GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0);
    Sleep(60000);
}

// Launches 5 times for each line that it is sent, and answers it.
static void obliging(void) {
    set_up(0);
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        launch(5);
        printf("%d\n", read_first());
    }
}

static void run_self(const wchar_t *name, void *environment) {
    wchar_t path[MAX_PATH], line[64];
    STARTUPINFOW startup = {sizeof startup};
    PROCESS_INFORMATION child;
    GetModuleFileNameW(NULL, path, MAX_PATH);
    if (!CreateProcessW(path, wcscpy(line, name), NULL, NULL, TRUE, 0, environment, NULL, &startup, &child)) exit(2);
    WaitForSingleObject(child.hProcess, INFINITE);
}

static void parent(void) {
    work(1);
    run_self(L"cases five", NULL);
}

// It stays until the launcher has had ample time to look at it.
static void lingering(void) {
    cl_uint count;
    clGetPlatformIDs(0, NULL, &count);
    Sleep(6000);
}

static void clearing(void) { run_self(L"cases lingering", "SystemRoot=C:\\windows\0"); }

static void looping(void) {
    find_device();
    create_queue(0);
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 256, calloc(1, 256), NULL);
    build("#include \"step.h\"\n"
          "__kernel void loop(__global int *data, int rounds) {\n"
          "    int x = data[get_global_id(0)];\n"
          "    for (int i = 0; i < rounds; i++)\n"
          "        x = STEP(x, i);\n"
          "    data[get_global_id(0)] = x;\n"
          "}\n",
          "-I cl");
    create_kernel("loop", 100);
    launch(3);
    read_first();
}

// Its command line, and the words that Windows makes of it, in UTF-8.
static void echo(void) {
    int count;
    char text[4096];
    wchar_t **words = CommandLineToArgvW(GetCommandLineW(), &count);
    for (int i = 2; i <= count; i++) {
        WideCharToMultiByte(CP_UTF8, 0, i < count ? words[i] : wcsstr(GetCommandLineW(), L" echo"), -1, text, sizeof text, NULL, NULL);
        printf("[%s]\n", text);
    }
    fflush(stdout);
    work(1);
}

MAIN(CASE(busy), CASE(five), CASE(terminated), CASE(faulting), CASE(interrupted), CASE(obliging), CASE(parent),
     CASE(lingering), CASE(clearing), CASE(looping), CASE(echo))
