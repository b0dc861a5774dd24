find_package(ZLIB REQUIRED)
find_package(LibLZMA REQUIRED)

gpuwhy_test(logs SOURCES counters_test.cpp forms_test.cpp guessing_test.cpp saving_test.cpp times_test.cpp
            USES logs LINKS ZLIB::ZLIB LibLZMA::LibLZMA)
