gpuwhy_test(compat SOURCES compat_test.cpp USES compat)
