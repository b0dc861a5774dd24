gpuwhy_library(base
  SOURCES calendar.cpp clock.cpp dynamic_library.cpp files.cpp format.cpp isolated_child.cpp output_file.cpp safe_text.cpp
          channel.cpp shell_words.cpp shortage.cpp spelling.cpp system.cpp terminal.cpp text.cpp units.cpp waiting.cpp
  LINKS Threads::Threads ${CMAKE_DL_LIBS})
if(WIN32)
  return()
endif()

find_package(fmt REQUIRED)
# Only fmt's headers: format.cpp holds its code, so that nothing loads libfmt.so.
get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(gpuwhy_base SYSTEM PUBLIC ${fmt_headers})

# Apart, so that only those who start programs carry it.
gpuwhy_library(child_command SOURCES child_command.cpp USES base)
