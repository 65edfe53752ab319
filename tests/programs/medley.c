// medley ROUNDS [pause]: three threads that share an out-of-order queue, each beside an in-order queue of its own.
// Events join the queues, and the driver reuses the handles of events and buffers across threads.
#include "common.h"

#include "../../include/clscope.h"
#include <pthread.h>

static int rounds, pauses;

static void one_round(int round, cl_command_queue own, cl_kernel add, cl_mem data) {
    cl_int host[64] = {0};
    cl_event written, added;
    cl_mem scratch = round % 16 == 3 ? clCreateBuffer(context, 0, sizeof host + round, NULL, NULL) : NULL;
    CHECK(clEnqueueWriteBuffer(own, data, round % 8 == 0, 0, sizeof host, host, 0, NULL, &written));
    CHECK(clFlush(own));
    CHECK(clSetKernelArg(add, 1, sizeof round, &round));
    CHECK(clEnqueueNDRangeKernel(queue, add, 1, NULL, &ITEMS, NULL, 1, &written, &added));
    CHECK(round % 32 == 5 ? clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL) : clFlush(queue));
    CHECK(clEnqueueNDRangeKernel(own, add, 1, NULL, &ITEMS, &(size_t){16}, 1, &added, NULL));
    if (scratch) CHECK(clEnqueueCopyBuffer(own, data, scratch, 0, 0, sizeof host, 0, NULL, NULL));
    if (round % 3 == 0) CHECK(clWaitForEvents(1, &added));
    CHECK(round % 2 ? clFinish(own) : clEnqueueReadBuffer(own, data, CL_TRUE, 0, 4, host, 0, NULL, NULL));
    CHECK(clReleaseEvent(written) | clReleaseEvent(added));
    if (scratch) CHECK(clReleaseMemObject(scratch));
}

static void *work(void *is_first) {
    cl_command_queue own = clCreateCommandQueue(context, device, is_first ? CL_QUEUE_PROFILING_ENABLE : 0, NULL);
    cl_kernel add = clCreateKernel(program, "add", NULL);
    cl_mem data = clCreateBuffer(context, 0, 1024, NULL, NULL);
    CHECK(clSetKernelArg(add, 0, sizeof data, &data));
    for (int round = 0; round < rounds; round++) {
        const int is_marked = is_first && round % 20 < 2;
        if (is_first && pauses && round % 10 == 4) clscope_pause();
        if (is_first && pauses && round % 10 == 8) clscope_resume();
        if (is_marked) clscope_range_begin("frame");
        one_round(round, own, add, data);
        if (is_marked) clscope_range_end();
    }
    CHECK(clReleaseKernel(add) | clReleaseMemObject(data) | clReleaseCommandQueue(own));
    return NULL;
}

int main(int count, char **words) {
    pthread_t threads[3];
    if (count < 2) return 64;
    rounds = atoi(words[1]), pauses = count > 2;
    clscope_range_begin("set-up");
    set_up(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    clscope_range_end();
    for (size_t i = 0; i < COUNT(threads); i++) pthread_create(&threads[i], NULL, work, i == 0 ? threads : NULL);
    for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], NULL);
    CHECK(clFinish(queue));
    return 0;
}
