// AMD's marker library, as it behaves outside AMD's profiler.
#define NOT_PROFILED(name) int name(void) { return -4; }
NOT_PROFILED(amdtInitializeActivityLogger)
NOT_PROFILED(amdtBeginMarker)
NOT_PROFILED(amdtEndMarker)
NOT_PROFILED(amdtEndMarkerEx)
NOT_PROFILED(amdtStopProfiling)
NOT_PROFILED(amdtResumeProfiling)
NOT_PROFILED(clBeginPerfMarkerAMD)
NOT_PROFILED(clEndPerfMarkerAMD)
