// A driver that can only be started and counted. It has DEVICES devices, or all its functions give RESULT.

#ifndef RESULT
#define RESULT 0
#endif
#ifndef DEVICES
#define DEVICES 1
#endif

int cuInit(unsigned flags) { return RESULT; }

int cuDeviceGetCount(int *count) {
  *count = DEVICES;
  return RESULT;
}
