// Queues: what the program is told about them, and what runs on them.
#include "common.h"

static void describe(cl_command_queue described) {
    cl_ulong flags = 99, list[8] = {0}, time = 0;
    size_t size = 99;
    cl_event event;
    CHECK(clGetCommandQueueInfo(described, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    cl_int listed = clGetCommandQueueInfo(described, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size);
    printf("flags %lu; list %d, %zu bytes: %lx %lx %lx\n", flags, listed, size, list[0], list[1], list[2]);

    launch_on(described, NULL, &event);
    CHECK(clFinish(described));
    printf("times: %d", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    CHECK(clReleaseCommandQueue(described));
    printf(", then %d", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    printf(", %s\n", time ? "written" : "untouched");
    CHECK(clReleaseEvent(event));
}

static void properties(void) {
    const cl_queue_properties empty[] = {0}, none[] = {CL_QUEUE_PROPERTIES, 0, 0},
                              profiled[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0}, bad[] = {12345, 1, 0};
    const cl_queue_properties *lists[] = {NULL, empty, none, profiled, none};
    set_up(0);
    describe(queue);
    for (size_t i = 0; i < COUNT(lists); i++) describe(clCreateCommandQueueWithProperties(context, device, lists[i], NULL));
    clCreateCommandQueueWithProperties(context, device, bad, &error);
    printf("bad list: %d\n", error);
}

static void own_times(void) {
    cl_event event;
    set_up(CL_QUEUE_PROFILING_ENABLE);
    launch_on(queue, NULL, &event);
    CHECK(clWaitForEvents(1, &event));
    for (cl_uint name = CL_PROFILING_COMMAND_QUEUED; name <= CL_PROFILING_COMMAND_END; name++) {
        cl_ulong time;
        CHECK(clGetEventProfilingInfo(event, name, sizeof time, &time, NULL));
        printf("%lu\n", time);
    }
}

// The first command is held back until the others have run, and the program then dies.
static void overtaken(void) {
    cl_event events[200];
    set_up(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem own_buffers[2] = {buffer, clCreateBuffer(context, 0, 1024, NULL, NULL)};
    launch_on(queue, clCreateUserEvent(context, NULL), NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &own_buffers[1]));
    for (size_t i = 0; i < COUNT(events); i++) launch_on(queue, NULL, &events[i]);
    alarm(5);
    signal(SIGALRM, SIG_DFL);
    CHECK(clWaitForEvents(COUNT(events), events));
    _exit(0);
}

static void sub_devices(void) {
    const cl_device_partition_property halves[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 1, 0, 0};
    cl_device_id parts[2];
    find_device();
    if (clCreateSubDevices(device, halves, 2, parts, NULL) != CL_SUCCESS) exit(UNSUPPORTED);
    context = clCreateContext(NULL, 2, parts, NULL, NULL, NULL);
    prepare();
    for (int part = 0; part < 2; part++) {
        queue = clCreateCommandQueue(context, parts[part], 0, NULL);
        launch(part + 1);
        CHECK(clFinish(queue));
    }
}

// Bursts with gaps between them, over a few seconds.
static void spaced(void) {
    set_up(0);
    for (int i = 0; i < 30; i++) {
        launch(1 + i % 4 * 20);
        CHECK(clFinish(queue));
        usleep(80000);
    }
}

static void one_a_second(void) {
    set_up(0);
    for (int i = 0; i < 60; i++) {
        launch(1);
        CHECK(clFinish(queue));
        sleep(1);
    }
}

// Drivers give a new object the handle of the one just released.
static void reused_handles(void) {
    set_up(0);
    for (int i = 0; i < 50; i++) {
        CHECK(clReleaseKernel(kernel));
        create_kernel(i % 5 ? "add" : "spin", 1);
        launch(1);
        CHECK(clFinish(queue));
    }
}

static void transfers(void) {
    static char host[8192];
    const size_t origin[] = {0, 0, 0}, rectangle[] = {16, 4, 2}, picture[] = {8, 4, 1};
    const cl_image_format format = {CL_RGBA, CL_FLOAT};
    const cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 8, 4};
    const float pattern = 0.1f;
    find_device();
    create_queue(0);
    cl_mem a = clCreateBuffer(context, 0, 4096, NULL, NULL), b = clCreateBuffer(context, 0, 8192, NULL, NULL);
    cl_mem image = clCreateImage(context, 0, &format, &shape, NULL, NULL);
    CHECK(clEnqueueWriteBuffer(queue, a, CL_FALSE, 0, 4096, host, 0, NULL, NULL));
    CHECK(clEnqueueWriteImage(queue, image, CL_TRUE, origin, picture, 0, 0, host, 0, NULL, NULL));
    CHECK(clEnqueueFillBuffer(queue, b, &pattern, sizeof pattern, 0, 8192, 0, NULL, NULL));
    CHECK(clEnqueueCopyBuffer(queue, a, b, 0, 8, 1000, 0, NULL, NULL));
    CHECK(clEnqueueReadBufferRect(queue, b, CL_TRUE, origin, origin, rectangle, 0, 0, 0, 0, host, 0, NULL, NULL));
    void *mapped = clEnqueueMapBuffer(queue, b, CL_TRUE, CL_MAP_READ, 0, 300, 0, NULL, NULL, NULL);
    CHECK(clEnqueueUnmapMemObject(queue, b, mapped, 0, NULL, NULL));
    CHECK(clEnqueueMigrateMemObjects(queue, 1, &a, 0, 0, NULL, NULL));
    CHECK(clFinish(queue));
}

MAIN(CASE(properties), CASE(own_times), CASE(overtaken), CASE(sub_devices), CASE(spaced), CASE(one_a_second),
     CASE(reused_handles), CASE(transfers))
