gpuwhy_test(tui SOURCES past_test.cpp preferences_test.cpp screen_test.cpp USES tui_feeds)
