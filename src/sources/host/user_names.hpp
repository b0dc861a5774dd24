#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace gpuwhy {

// Each user is looked up once, since the answer may come over the network.
class UserNames {
 public:
  // The number itself, for a user who has no name here.
  const std::string& of(std::uint32_t uid);
  void set(std::uint32_t uid, const std::string& name) { names_[uid] = name; }

 private:
  std::map<std::uint32_t, std::string> names_;
};

}  // namespace gpuwhy
