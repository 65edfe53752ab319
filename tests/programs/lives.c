// Objects with lives of every kind. Sizes are such that a sum shows which of them it counts.
#include "common.h"
#include <sys/wait.h>

static cl_mem allocate(size_t bytes) {
    cl_mem created = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, &error);
    CHECK(error);
    return created;
}

static void start(void) {
    find_device();
    create_queue(0);
}

static void end(void) { CHECK(clReleaseCommandQueue(queue) | clReleaseContext(context)); }

static cl_mem first_bytes_of(cl_mem whole, size_t size) {
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, size}, &error);
    CHECK(error);
    return part;
}

// The peak is 111,000 bytes, and 11,000 leak: the one by a retain, the other through its sub-buffer.
static void buffers(void) {
    start();
    cl_mem retained = allocate(1000), whole = allocate(10000), unused = allocate(100000);
    buffer = first_bytes_of(whole, 256);
    CHECK(clRetainMemObject(retained) | clReleaseMemObject(retained));
    CHECK(clReleaseMemObject(whole) | clReleaseMemObject(unused));
    CHECK(clReleaseMemObject(allocate(70000)));
    build(SOURCE, "");
    create_kernel("add", 1);
    launch(3);
    CHECK(clFinish(queue));
    CHECK(clReleaseKernel(kernel) | clReleaseProgram(program));
    end();
}

static void killed(void) {
    start();
    allocate(5000);
    raise(SIGKILL);
}

// 4,096 bytes of image, and an image over 1,024 of a buffer's 2,048.
static void images(void) {
    cl_bool has_images;
    start();
    CHECK(clGetDeviceInfo(device, CL_DEVICE_IMAGE_SUPPORT, sizeof has_images, &has_images, NULL));
    if (!has_images) exit(UNSUPPORTED);
    const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc flat = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 32, .image_height = 32, .image_depth = 7},
                        view = {.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = 256, .buffer = allocate(2048)};
    cl_mem own = clCreateImage(context, CL_MEM_READ_ONLY, &format, &flat, NULL, &error);
    CHECK(error);
    cl_mem over = clCreateImage(context, CL_MEM_READ_ONLY, &format, &view, NULL, &error);
    CHECK(error);
    CHECK(clReleaseMemObject(view.buffer) | clReleaseMemObject(own) | clReleaseMemObject(over));
    end();
}

// Of 4,096 and 512 bytes, the second leaks.
static void shared(void) {
    start();
    char *block = clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0);
    if (!block || !clSVMAlloc(context, CL_MEM_READ_WRITE, 512, 0)) exit(UNSUPPORTED);
    build(SOURCE, "");
    kernel = clCreateKernel(program, "add", NULL);
    CHECK(clSetKernelArgSVMPointer(kernel, 0, block + 1024) | clSetKernelArg(kernel, 1, sizeof(cl_int), &(cl_int){1}));
    launch(1);
    CHECK(clFinish(queue));
    clSVMFree(context, block);
    CHECK(clReleaseKernel(kernel) | clReleaseProgram(program));
    end();
}

static void nothing_released(void) {
    set_up(0);
    cl_event done;
    launch_on(queue, NULL, &done);
    clCreateUserEvent(context, NULL);
    CHECK(clFinish(queue));
}

// Two processes in turn each leak 3,000 bytes in one context and 400 in another.
static void processes(void) {
    for (int i = 0; i < 2; i++) {
        if (fork() == 0) {
            start();
            allocate(3000);
            create_queue(0);
            allocate(400);
            exit(0);
        }
        wait(NULL);
    }
}

MAIN(CASE(buffers), CASE(killed), CASE(images), CASE(shared), CASE(nothing_released), CASE(processes))
