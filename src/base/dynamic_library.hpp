#pragma once

#include <string>

#include "base/result.hpp"

namespace gpuwhy {

// A vendor's library. It is never unloaded: a thread may be stuck inside it.
class DynamicLibrary {
 public:
  // The error holds the loader's own words.
  static Result<DynamicLibrary> open(const std::string& name_or_path);

  // Null when the library has no such symbol.
  template <typename Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

  void* handle() const { return handle_; }  // The loader's own.

 private:
  explicit DynamicLibrary(void* handle) : handle_(handle) {}
  void* address_of(const char* name) const;

  void* handle_;
};

}  // namespace gpuwhy
