gpuwhy_test(sinks SOURCES datadog_test.cpp queue_test.cpp USES sinks)
