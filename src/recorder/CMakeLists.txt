gpuwhy_library(recorder
  SOURCES attached_child.cpp collector.cpp local_trace.cpp metric_sampler.cpp plan.cpp readiness.cpp recorder.cpp
          remote_shell.cpp remote_trace.cpp tool_bundle.cpp trace_writer.cpp
  USES cuda cupti_search dcgm job ssh
  LINKS ${ZSTD_LIBRARY})
add_dependencies(gpuwhy_recorder gpuwhy_tracer gpuwhy-sim-job)
target_include_directories(gpuwhy_recorder SYSTEM PRIVATE ${ZSTD_INCLUDE_DIR})
target_compile_definitions(gpuwhy_recorder PRIVATE GPUWHY_VERSION="${PROJECT_VERSION}")
