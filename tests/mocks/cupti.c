// A CUPTI whose first call ends as INITIALIZE says.
#include <signal.h>

int cuptiGetVersion(unsigned *version) { return *version = 130000, 0; }
int cuptiProfilerInitialize(void *parameters) { return INITIALIZE; }
