gpuwhy_test(viewer SOURCES levels_test.cpp scene_test.cpp USES viewer)
