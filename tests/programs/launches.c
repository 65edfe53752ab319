// launches COUNT [HOW TO WAIT] [HOW TO END]
#include "common.h"

static volatile int called_back;

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *data) { called_back = 1; }

int main(int count, char **words) {
    if (count < 2) return 64;
    const char *wait = count > 2 ? words[2] : "read", *end = count > 3 ? words[3] : "return";
    cl_event last;
    set_up(0);
    for (long left = atol(words[1]) - 1; left > 0; left--) {
        launch(1);
        if (left % 1000 == 0) CHECK(clFinish(queue));
    }
    launch_on(queue, NULL, &last);

    if (IS(wait, "finish")) CHECK(clFinish(queue));
    if (IS(wait, "event")) CHECK(clWaitForEvents(1, &last));
    if (IS(wait, "read")) printf("%d\n", read_first());
    if (IS(wait, "poll"))
        for (clFlush(queue); status_of(last) != CL_COMPLETE;) usleep(100);
    if (IS(wait, "callback")) {
        CHECK(clSetEventCallback(last, CL_COMPLETE, on_complete, NULL));
        for (clFlush(queue); !called_back;) continue;
    }
    if (IS(wait, "other-queue")) {
        cl_command_queue other = clCreateCommandQueue(context, device, 0, NULL);
        CHECK(clFlush(queue));
        CHECK(clEnqueueMarkerWithWaitList(other, 1, &last, NULL));
        CHECK(clFinish(other));
    }

    // The runtime's compiler installs handlers that would print a stack trace.
    signal(SIGABRT, SIG_DFL);
    signal(SIGSEGV, SIG_DFL);
    if (IS(end, "_exit")) _exit(3);
    if (IS(end, "abort")) abort();
    if (IS(end, "segv")) raise(SIGSEGV);
    if (IS(end, "kill")) raise(SIGKILL);
    if (IS(end, "exec")) execl(words[0], words[0], words[1], wait, NULL);
    return 0;
}
