gpuwhy_test(diagnosis SOURCES rolling_test.cpp verdict_test.cpp window_test.cpp USES diagnosis)
