// advice CASE faulty|fixed [time]
// Each case breaks one rule, and its fixed version does the same work without. The host's own work is played by sleep.
#include "advice.h"

static cl_mem pinned;
static float *pinned_floats;

static float *pin(void) {
    pinned = new_buffer(CL_MEM_ALLOC_HOST_PTR, floats);
    pinned_floats = clEnqueueMapBuffer(queue, pinned, CL_TRUE, CL_MAP_WRITE, 0, floats * sizeof(float), 0, NULL, NULL, &error);
    CHECK(error);
    return memcpy(pinned_floats, host, floats * sizeof(float));
}

static void unpin(void) {
    CHECK(clEnqueueUnmapMemObject(queue, pinned, pinned_floats, 0, NULL, NULL));
    CHECK(clFinish(queue));
    CHECK(clReleaseMemObject(pinned));
}

static void well_written(void) {
    use_kernel("work", rounds_for(2000), 0);
    start_clock(full, 128);
    write_floats(CL_FALSE, 0, floats, host);
    for (int i = 0; i < 50; i++) run(full, 128);
}

static void redundant_sync(void) {
    use_kernel("work", rounds_for(1000), 0);
    start_clock(full, 128);
    for (int i = 0; i < 150; i++) {
        run(full, 128);
        CHECK(fixed ? clFlush(queue) : clFinish(queue));
        usleep(700);
    }
}

static void blocking_transfer(void) {
    use_kernel("work", rounds_for(1000), 0);
    start_clock(full, 128);
    for (int i = 0; i < 150; i++) {
        write_floats(!fixed, 0, 1024, host);
        usleep(700);
        run(full, 128);
        CHECK(clFlush(queue));
    }
}

static void polling(void) {
    use_kernel("work", rounds_for(9000), 0);
    start_clock(full, 128);
    for (int i = 0; i < 25; i++) {
        cl_event done;
        run_on(queue, full, 128, &done);
        CHECK(clFlush(queue));
        if (fixed) CHECK(clWaitForEvents(1, &done));
        for (useconds_t nap = 60; status_of(done) != CL_COMPLETE; nap *= 4) usleep(nap);
        CHECK(clReleaseEvent(done));
    }
}

static void small_transfers(void) {
    const size_t all = 8192, piece = fixed ? all : 4;
    use_kernel("work", 1, all);
    start_clock(full, 128);
    for (int round = 0; round < 5; round++) {
        for (size_t first = 0; first < all; first += piece) write_floats(CL_FALSE, first, piece, host + first);
        run(full, 128);
    }
}

static void small_reads(void) {
    use_kernel("work", 1, 0);
    start_clock(full, 128);
    for (int round = 0; round < 20; round++) {
        run(full, 128);
        CHECK(clFinish(queue));
        for (size_t i = 0; i < (fixed ? 1 : 100); i++) {
            cl_command_queue own = fixed ? queue : clCreateCommandQueue(context, device, 0, &error);
            CHECK(clEnqueueReadBuffer(own, buffer, CL_TRUE, i * sizeof(float), (fixed ? 100 : 1) * sizeof(float), host + i, 0, NULL, NULL));
            if (!fixed) CHECK(clReleaseCommandQueue(own));
        }
    }
}

// Each round uploads an input, and launches a kernel that does this to it.
static void upload_each_round(const char *kernel_name, int is_new_each_round, int uploads) {
    use_kernel(kernel_name, 1, 1 << 21);
    cl_mem input = new_buffer(CL_MEM_READ_WRITE, floats);
    CHECK(clSetKernelArg(kernel, 2, sizeof input, &input));
    start_clock(full, 128);
    for (int round = 0; round < 30; round++) {
        host[floats / 2] += is_new_each_round;
        for (int i = 0; i < (uploads ? uploads : round == 0); i++) {
            CHECK(clEnqueueWriteBuffer(queue, input, CL_TRUE, 0, floats * sizeof(float), host, 0, NULL, NULL));
        }
        run(full, 128);
    }
    CHECK(clReleaseMemObject(input));
}

static void redundant_transfer(void) { upload_each_round("gather", 0, !fixed); }
static void unused_upload(void) { upload_each_round("gather", 1, fixed ? 1 : 2); }
// Either the bytes are new, or the kernel has changed them.
static void needed_upload(void) { upload_each_round(fixed ? "consume" : "gather", !fixed, 1); }

static void unused_build(void) {
    use_kernel("work", 1, 0);
    start_clock(full, 128);
    const cl_program own = program;
    for (int i = 0; i < 4; i++) {
        if (i > 0 && fixed) continue;
        build(KERNELS, (const char *[]){"-DN=0", "-DN=1", "-DN=2", "-DN=3"}[i]);
        if (i == 0) {
            CHECK(clReleaseKernel(kernel));
            create_kernel("work", 1);
            run(full, 128);
        }
        CHECK(clReleaseProgram(program));
    }
    program = own;
}

// The value that differs in each run defeats the driver's cache.
static void compile_time(void) {
    use_kernel("work", 1, 0);
    start_clock(full, 128);
    for (int i = 0; i < 10; i++) {
        char source[200];
        snprintf(source, sizeof source, "kernel void work(global float *data, int n) { data[0] = %ld; }", began.tv_nsec + i);
        if (!fixed) {
            CHECK(clReleaseKernel(kernel) | clReleaseProgram(program));
            build(source, "");
            create_kernel("work", 1);
        }
        run(full, 128);
    }
}

// The kernel is still running when another program's binary is asked for, and ends before that is made.
static void fetch_during_dispatch(void) {
    size_t size;
    cl_event done;
    use_kernel("work", rounds_for(100000), 0);
    const cl_program own = program;
    build(KERNELS, "-DOTHER");
    start_clock(full, 128);
    run_on(queue, full, 128, &done);
    CHECK(clFlush(queue));
    while (status_of(done) > CL_RUNNING) usleep(100);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    CHECK(clReleaseProgram(program) | clReleaseEvent(done));
    program = own;
}

static void object_churn(void) {
    use_kernel("work", 1, 0);
    start_clock(128, 128);
    for (int i = 0; i < 20000; i++) {
        if (!fixed) {
            CHECK(clReleaseKernel(kernel));
            create_kernel("work", 1);
        }
        run(128, 128);
    }
}

static void slow_builtin(void) {
    use_kernel(fixed ? "multiplied" : "raised", 2, 0);
    start_clock(full, 128);
    for (int i = 0; i < 20; i++) run(full, 128);
}

static void repeated_build(void) {
    use_kernel("work", 1, 0);
    start_clock(full, 128);
    for (int i = 0; i < 6; i++) {
        if (!fixed) {
            CHECK(clReleaseKernel(kernel));
            CHECK(clReleaseProgram(program));
            build(KERNELS, "");
            create_kernel("work", 1);
        }
        run(full, 128);
        read_first();
    }
}

static void allocation_churn(void) {
    use_kernel("work", 1, 10 << 20);
    start_clock(full, 128);
    for (int i = 0; i < 12; i++) {
        if (fixed) {
            write_floats(CL_FALSE, 0, floats, host);
        } else {
            CHECK(clReleaseMemObject(buffer));
            buffer = new_buffer(CL_MEM_COPY_HOST_PTR, floats);
            CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        }
        run(full, 128);
        read_first();
    }
}

static void launch_bound(void) {
    const size_t group = 64, all = 10000 * group, piece = fixed ? all : group;
    use_kernel("work", 1, all);
    start_clock(piece, group);
    for (size_t first = 0; first < all; first += piece)
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, &first, &piece, &group, 0, NULL, NULL));
}

static void work_group_size(void) {
    use_kernel("straight", 0, full * (is_cpu ? 256 : 32));
    start_clock(floats, fixed ? 128 : 1);
    for (int i = 0; i < 10; i++) run(floats, fixed ? 128 : 1);
}

static void low_parallelism(void) {
    const size_t groups = fixed ? 2 * units : 1;
    if (units < 2) exit(UNSUPPORTED);
    use_kernel("work", (is_cpu ? 20000 : 10000) * units / groups, 0);
    start_clock(groups * 128, 128);
    for (int i = 0; i < 10; i++) run(groups * 128, 128);
}

static void low_occupancy(void) {
    use_kernel("staged", 0, full * (is_cpu ? 256 : 64));
    CHECK(clSetKernelArg(kernel, 2, fixed ? 32 * sizeof(float) : 32000, NULL));
    start_clock(floats, 32);
    for (int i = 0; i < 20; i++) run(floats, 32);
}

static void launch_ten(size_t items) {
    start_clock(items, 128);
    for (int i = 0; i < 10; i++) run(items, 128);
}

static void uncoalesced_access(void) {
    use_kernel("rows", fixed, is_cpu ? 1 << 22 : 1 << 26);
    launch_ten(floats);
}

static void divergence(void) {
    use_kernel("forked", fixed ? 7 : 0, is_cpu ? 0 : full * 16);
    launch_ten(floats);
}

static void double_precision(void) {
    use_kernel("halved", fixed, is_cpu ? 0 : full * 16);
    launch_ten(floats);
}

static void spills(void) {
    use_kernel(fixed ? "work" : "tabled", 500, 0);
    launch_ten(full);
}

static void pinned_memory(void) {
    use_kernel("work", 1, 8 << 20);
    const float *from = fixed ? pin() : host;
    start_clock(full, 128);
    for (int i = 0; i < 16; i++) {
        write_floats(CL_FALSE, 0, floats, from);
        run(full, 128);
    }
}

static void transfer_overlap(void) {
    use_kernel("work", rounds_for(is_cpu ? 4000 : 700), 8 << 20);
    const float *from = pin();
    const cl_mem buffers[] = {buffer, new_buffer(CL_MEM_COPY_HOST_PTR, floats)};
    const cl_command_queue uploads = fixed ? clCreateCommandQueue(context, device, 0, NULL) : queue;
    cl_event written, used[32];
    start_clock(full, 128);
    for (size_t i = 0, group = 128; i < COUNT(used); i++) {
        const cl_event *emptied = i < 2 ? NULL : &used[i - 2];
        CHECK(clEnqueueWriteBuffer(uploads, buffers[i % 2], CL_FALSE, 0, floats * sizeof(float), from, i >= 2, emptied, &written));
        CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffers[i % 2]));
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &full, &group, 1, &written, &used[i]));
        CHECK(clFlush(uploads) | clFlush(queue) | clReleaseEvent(written));
    }
    CHECK(clFinish(queue));
    for (size_t i = 0; i < COUNT(used); i++) CHECK(clReleaseEvent(used[i]));
    CHECK(clReleaseMemObject(buffers[1]));
    if (fixed) CHECK(clReleaseCommandQueue(uploads));
}

static void persistent_read(void) {
    const cl_mem_flags persistent_amd = 1 << 6;
    use_kernel("work", 1, 0);
    cl_mem on_device = new_buffer(persistent_amd, 64);
    start_clock(full, 128);
    void *mapped = clEnqueueMapBuffer(queue, on_device, CL_TRUE, fixed ? CL_MAP_WRITE : CL_MAP_READ, 0, 256, 0, NULL, NULL, &error);
    CHECK(clEnqueueUnmapMemObject(queue, on_device, mapped, 0, NULL, NULL));
    CHECK(clReleaseMemObject(on_device));
}

static void leak(void) {
    use_kernel("work", 1, 0);
    start_clock(full, 128);
    for (int i = 0; i < 3; i++) {
        cl_event done;
        cl_mem extra = new_buffer(CL_MEM_READ_WRITE, 250);
        run_on(queue, full, 128, &done);
        if (fixed) CHECK(clReleaseMemObject(extra) | clReleaseEvent(done));
    }
}

static void failed_call(void) {
    const cl_int rounds = 1;
    use_kernel("work", rounds, 0);
    start_clock(full, 128);
    clSetKernelArg(kernel, fixed ? 1 : 9, sizeof rounds, &rounds);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ACCELERATOR, 1, &(cl_device_id){0}, NULL);
}

static void deprecated_call(void) {
    use_kernel("work", 1, 0);
    start_clock(full, 128);
    CHECK(fixed ? clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL) : clEnqueueBarrier(queue));
}

int main(int count, char **words) {
    const struct test_case cases[] = {
        CASE(well_written),       CASE(redundant_sync), CASE(blocking_transfer), CASE(polling),
        CASE(small_transfers),    CASE(repeated_build), CASE(allocation_churn),  CASE(launch_bound),
        CASE(work_group_size),    CASE(low_occupancy),  CASE(low_parallelism),   CASE(spills),
        CASE(uncoalesced_access), CASE(divergence),     CASE(double_precision),  CASE(pinned_memory),
        CASE(transfer_overlap),   CASE(leak),           CASE(persistent_read),   CASE(failed_call),
        CASE(deprecated_call),    CASE(small_reads),    CASE(unused_upload),     CASE(needed_upload),
        CASE(redundant_transfer), CASE(unused_build),   CASE(compile_time),      CASE(object_churn),
        CASE(slow_builtin),       CASE(fetch_during_dispatch),
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        if (count < 3 || !IS(words[1], cases[i].name)) continue;
        fixed = IS(words[2], "fixed");
        open_device();
        cases[i].run();
        const long elapsed_ns = stop_clock();
        if (count > 3) printf("%ld\n", elapsed_ns);
        if (pinned) unpin();
        close_device();
        return 0;
    }
    return 64;
}
