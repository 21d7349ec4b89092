// A libcuda.so.1 that checks how it is called, and hands each launch to the emulator.
#include <utility>

#include "cuda_on_cpu.h"

namespace {

enum {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  INVALID_IMAGE = 200,
  INVALID_CONTEXT = 201,
  NOT_FOUND = 500
};
// A context, and a module or function loaded in it, are all the device's number plus one.
thread_local std::vector<size_t> contexts;
bool is_current(size_t handle) { return !contexts.empty() && contexts.back() == handle; }

}  // namespace

extern "C" {

size_t last_stream, last_context;
int next_launch_status;
unsigned only_last_blocks;  // if not 0, the others are passed over

int context_depth() { return int(contexts.size()); }

int cuInit(unsigned) { return SUCCESS; }
// NVRTC looks here for the driver's cache of compiled code.
int cuGetExportTable(const void** table, const void*) { return *table = nullptr, NOT_FOUND; }
int cuDeviceGet(int* device, int index) { return *device = index, SUCCESS; }
int cuDeviceGetAttribute(int* value, int which, int) {
  return *value = which == 75 ? 9 : 0, SUCCESS;
}
int cuDevicePrimaryCtxRetain(size_t* context, int device) { return *context = device + 1, SUCCESS; }
int cuCtxPushCurrent(size_t context) { return contexts.push_back(context), SUCCESS; }

int cuCtxPopCurrent(size_t* context) {
  if (contexts.empty()) return INVALID_CONTEXT;
  return *context = contexts.back(), contexts.pop_back(), SUCCESS;
}

int cuModuleLoadData(size_t* module, const char* image) {
  if (contexts.empty()) return INVALID_CONTEXT;
  return *module = contexts.back(), std::memcmp(image, "\177ELF", 4) ? INVALID_IMAGE : SUCCESS;
}

int cuModuleGetFunction(size_t* function, size_t module, const char* name) {
  if (!is_current(module)) return INVALID_CONTEXT;
  return *function = module, std::strcmp(name, "draw") ? NOT_FOUND : SUCCESS;
}

int cuLaunchKernel(size_t function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                   unsigned threads, unsigned block_y, unsigned block_z, unsigned, size_t stream,
                   void** parameters, void** extra) {
  if (!is_current(function)) return INVALID_CONTEXT;
  if (next_launch_status) return std::exchange(next_launch_status, 0);
  const bev::Job job = *static_cast<bev::Job*>(parameters[0]);
  if (!blocks || blocks != blocks_of(job) || threads != bev::THREADS || extra ||
      grid_y * grid_z * block_y * block_z != 1)
    return INVALID_VALUE;
  last_stream = stream, last_context = function;
  for (unsigned block = only_last_blocks ? blocks - only_last_blocks : 0; block < blocks; ++block)
    emulator::run_block(block, threads, [&] { draw(job); });
  return SUCCESS;
}

// Whatever is not listed here, such as any call that waits for the device, is not found.
int cuGetProcAddress_v2(const char* name, void** function, int, size_t, int* status) {
  *function = nullptr;
#define OFFER(f) \
  if (!std::strcmp(name, #f)) *function = reinterpret_cast<void*>(f)
  OFFER(cuInit);
  OFFER(cuDeviceGet);
  OFFER(cuDeviceGetAttribute);
  OFFER(cuDevicePrimaryCtxRetain);
  OFFER(cuCtxPushCurrent);
  OFFER(cuCtxPopCurrent);
  OFFER(cuModuleLoadData);
  OFFER(cuModuleGetFunction);
  OFFER(cuLaunchKernel);
  if (status) *status = !*function;
  return *function ? SUCCESS : NOT_FOUND;
}

}  // extern "C"
