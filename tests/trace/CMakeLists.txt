gpuwhy_test(trace SOURCES analysis_test.cpp demo_test.cpp import_test.cpp USES trace_analysis trace_demo trace_import)
