// The part of CUPTI and of CUDA's driver API that the tracer uses, so that it builds with no toolkit.
//
// CUPTI fills only its newest version of a record, and new versions only add fields at the end. So each
// struct here is a prefix of all the versions named after its "prefix of", which span CUDA 11.0 to 13.
// Fields named unused* are not read. tests/integration checks this file against NVIDIA's headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gpuwhy::tracer::cupti {

using Code = std::uint32_t;
constexpr Code kSuccess = 0;                  // CUPTI_SUCCESS
constexpr Code kNotInitialized = 15;          // CUPTI_ERROR_NOT_INITIALIZED
constexpr Code kInsufficientPrivileges = 35;  // CUPTI_ERROR_INSUFFICIENT_PRIVILEGES
constexpr Code kMultipleSubscribers = 39;     // CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED

using Kind = std::uint32_t;
constexpr Kind kMemcpy = 1;             // CUPTI_ACTIVITY_KIND_MEMCPY
constexpr Kind kMemset = 2;             // CUPTI_ACTIVITY_KIND_MEMSET
constexpr Kind kDriverCall = 4;         // CUPTI_ACTIVITY_KIND_DRIVER
constexpr Kind kRuntimeCall = 5;        // CUPTI_ACTIVITY_KIND_RUNTIME
constexpr Kind kConcurrentKernel = 10;  // CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
constexpr Kind kOverhead = 17;          // CUPTI_ACTIVITY_KIND_OVERHEAD
constexpr Kind kPeerCopy = 22;          // CUPTI_ACTIVITY_KIND_MEMCPY2
constexpr Kind kSynchronization = 38;   // CUPTI_ACTIVITY_KIND_SYNCHRONIZATION
constexpr Kind kMemory = 49;            // CUPTI_ACTIVITY_KIND_MEMORY2
constexpr Kind kGraphTrace = 51;        // CUPTI_ACTIVITY_KIND_GRAPH_TRACE

constexpr std::uint32_t kFlushForced = 1;      // CUPTI_ACTIVITY_FLAG_FLUSH_FORCED
constexpr std::uint32_t kAsyncCopy = 1;        // CUPTI_ACTIVITY_FLAG_MEMCPY_ASYNC
constexpr std::uint32_t kSystemThreadIds = 1;  // CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM
constexpr std::uint32_t kDriverDomain = 1;     // CUPTI_CB_DOMAIN_DRIVER_API
constexpr std::uint32_t kRuntimeDomain = 2;    // CUPTI_CB_DOMAIN_RUNTIME_API
constexpr std::uint32_t kApiEnter = 0;         // CUPTI_API_ENTER
constexpr std::uint32_t kThreadObject = 2;     // CUPTI_ACTIVITY_OBJECT_THREAD
constexpr std::uint32_t kRelease = 2;          // CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE
constexpr std::uint32_t kDeviceReset = 164;    // CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020
constexpr int kMultiprocessorCount = 16;       // CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT

// These are stored as they come, and given meaning by the importer.
constexpr std::uint32_t kHostToDevice = 1;         // CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
constexpr std::uint32_t kDeviceToHost = 2;         // CUPTI_ACTIVITY_MEMCPY_KIND_DTOH
constexpr std::uint32_t kHostToArray = 3;          // CUPTI_ACTIVITY_MEMCPY_KIND_HTOA
constexpr std::uint32_t kArrayToHost = 4;          // CUPTI_ACTIVITY_MEMCPY_KIND_ATOH
constexpr std::uint32_t kDeviceToDevice = 8;       // CUPTI_ACTIVITY_MEMCPY_KIND_DTOD
constexpr std::uint32_t kHostToHost = 9;           // CUPTI_ACTIVITY_MEMCPY_KIND_HTOH
constexpr std::uint32_t kPeerToPeer = 10;          // CUPTI_ACTIVITY_MEMCPY_KIND_PTOP
constexpr std::uint32_t kPageable = 1;             // CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE
constexpr std::uint32_t kPinned = 2;               // CUPTI_ACTIVITY_MEMORY_KIND_PINNED
constexpr std::uint32_t kOnDevice = 3;             // CUPTI_ACTIVITY_MEMORY_KIND_DEVICE
constexpr std::uint32_t kArray = 4;                // CUPTI_ACTIVITY_MEMORY_KIND_ARRAY
constexpr std::uint32_t kManaged = 5;              // CUPTI_ACTIVITY_MEMORY_KIND_MANAGED
constexpr std::uint32_t kDeviceStatic = 6;         // CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC
constexpr std::uint32_t kManagedStatic = 7;        // CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC
constexpr std::uint32_t kEventSync = 1;            // CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE
constexpr std::uint32_t kStreamWait = 2;           // CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT
constexpr std::uint32_t kStreamSync = 3;           // CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE
constexpr std::uint32_t kContextSync = 4;          // CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE
constexpr std::uint32_t kCompiler = 1;             // CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER
constexpr std::uint32_t kBufferFlush = 0x10000;    // CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH
constexpr std::uint32_t kInstrumenting = 0x20000;  // CUPTI_ACTIVITY_OVERHEAD_CUPTI_INSTRUMENTATION
constexpr std::uint32_t kModuleLoading = 0x40000;  // CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING
constexpr std::uint32_t kLazyLoading = 0x50000;    // CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING
constexpr std::uint32_t kLaunchQueueFull = 0x60000;  // CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL

// graphId is missing from the records of CUDA 11.0.
struct Kernel {  // prefix of CUpti_ActivityKernel{5,6,7,8,9,10,11}
  Kind kind;
  std::uint8_t unused0[2];
  std::uint16_t registersPerThread;
  std::uint32_t unused1[2];
  std::uint64_t start, end, unused2;
  std::uint32_t deviceId, contextId, streamId;
  std::int32_t gridX, gridY, gridZ, blockX, blockY, blockZ, staticSharedMemory, dynamicSharedMemory;
  std::uint32_t unused3[2], correlationId;
  std::uint64_t unused4;
  const char* name;
  std::uint32_t unused5[11], graphId;
};

struct Memcpy {  // prefix of CUpti_ActivityMemcpy{3,4,5,6}; graphId is new in 4
  Kind kind;
  std::uint8_t copyKind, srcKind, dstKind, flags;
  std::uint64_t bytes, start, end;
  std::uint32_t deviceId, contextId, streamId, correlationId, unused0[6], graphId;
};

struct PeerCopy {  // prefix of CUpti_ActivityMemcpyPtoP{2,3,4}; graphId is new in 3
  Kind kind;
  std::uint8_t copyKind, srcKind, dstKind, flags;
  std::uint64_t bytes, start, end;
  std::uint32_t deviceId, contextId, streamId, unused0[4], correlationId, unused1[4], graphId;
};

struct Memset {  // prefix of CUpti_ActivityMemset{2,3,4}; graphId is new in 3
  Kind kind;
  std::uint32_t unused0;
  std::uint64_t bytes, start, end;
  std::uint32_t deviceId, contextId, streamId, correlationId, unused1[6], graphId;
};

struct GraphTrace {  // prefix of CUpti_ActivityGraphTrace{,2}
  Kind kind;
  std::uint32_t correlationId;
  std::uint64_t start, end;
  std::uint32_t deviceId, graphId, contextId, streamId;
};

struct Api {  // prefix of CUpti_ActivityAPI
  Kind kind;
  std::uint32_t cbid;
  std::uint64_t start, end;
  std::uint32_t unused0, threadId, correlationId, returnValue;
};

struct Synchronization {  // prefix of CUpti_ActivitySynchronization{,2}
  Kind kind;
  std::uint32_t type;
  std::uint64_t start, end;
  std::uint32_t correlationId, contextId, streamId;
};

struct Memory {  // prefix of CUpti_ActivityMemory{2,3,4}
  Kind kind;
  std::uint32_t memoryOperationType, memoryKind, correlationId;
  std::uint64_t address, bytes, timestamp, unused0;
  std::uint32_t unused1, deviceId;
};

struct Overhead {  // prefix of CUpti_ActivityOverhead{,2,3}; threadId is objectId.pt.threadId
  Kind kind;
  std::uint32_t overheadKind, objectKind, unused0, threadId, unused1;
  std::uint64_t start, end;
};

struct CallbackData {  // prefix of CUpti_CallbackData
  std::uint32_t callbackSite;
};

struct Uuid {  // prefix of CUuuid
  char bytes[16];
};

using Callback = void (*)(void* user, std::uint32_t domain, std::uint32_t id, const void* data);
using BufferRequest = void (*)(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records);
using BufferReturn = void (*)(void* context, std::uint32_t stream, std::uint8_t* buffer, std::size_t size,
                              std::size_t valid_bytes);

// Declared for their types alone: they are looked up at run time.
Code cuptiGetVersion(std::uint32_t* version);
Code cuptiGetResultString(Code code, const char** text);
Code cuptiGetTimestamp(std::uint64_t* time_ns);
Code cuptiGetCallbackName(std::uint32_t domain, std::uint32_t id, const char** name);
Code cuptiSubscribe(void** subscriber, Callback callback, void* user);
Code cuptiUnsubscribe(void* subscriber);
Code cuptiEnableCallback(std::uint32_t enable, void* subscriber, std::uint32_t domain, std::uint32_t id);
Code cuptiSetThreadIdType(std::uint32_t type);
Code cuptiActivityRegisterCallbacks(BufferRequest request, BufferReturn give_back);
Code cuptiActivityEnable(Kind kind);
Code cuptiActivityDisable(Kind kind);
Code cuptiActivityEnableRuntimeApi(std::uint32_t id, std::uint8_t enable);
Code cuptiActivityEnableDriverApi(std::uint32_t id, std::uint8_t enable);
Code cuptiActivityFlushAll(std::uint32_t flags);
Code cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t valid_bytes, void** record);
Code cuptiActivityGetNumDroppedRecords(void* context, std::uint32_t stream, std::size_t* count);

Code cuDriverGetVersion(int* version);
Code cuDeviceGetCount(int* count);
Code cuDeviceGet(int* device, int ordinal);
Code cuDeviceGetName(char* name, int capacity, int device);
Code cuDeviceGetUuid(Uuid* uuid, int device);
Code cuDeviceGetUuid_v2(Uuid* uuid, int device);
Code cuDeviceGetAttribute(int* value, int attribute, int device);

}  // namespace gpuwhy::tracer::cupti
