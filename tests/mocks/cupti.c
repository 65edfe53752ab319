// A CUPTI whose first call ends as INITIALIZE says. Asked for its version, it gives VERSION and ends with STATUS.
#include <signal.h>

#ifndef VERSION
#define VERSION 130000
#endif
#ifndef STATUS
#define STATUS 0
#endif

int cuptiGetVersion(unsigned *version) { return *version = VERSION, STATUS; }
int cuptiProfilerInitialize(void *parameters) { return INITIALIZE; }
