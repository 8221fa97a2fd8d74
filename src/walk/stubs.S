/* The public calls that start by capturing the registers. walk/stubs.h has what they call. */
#include "arch/capture.inc"

scan_stub C_NAME(sm_scan), C_NAME(sm_scan_captured)
scan_with_stub C_NAME(sm_scan_with), C_NAME(sm_scan_captured_with), C_NAME(sm_scan_parked_with)
park_stub C_NAME(sm_park), C_NAME(sm_park_captured), C_NAME(sm_park_return)

end_of_file PROTECTIONS
