#pragma once

#include <filesystem>

#include "base/descriptor.h"
#include "ode/fluid/control/haproxy.h"
#include "ode/fluid/recording.h"

namespace tailgrad::fluid {

// All that the controller knows from earlier steps. The weights in force are HAProxy's to know.
struct ControlState {
  // The last weights that kept the limit, with what they measured. Empty if there are none.
  struct Good {
    Weights weights;
    double level = 0;
    double percentile = 0;
  };

  int64_t steps = 0;
  std::vector<std::string> backends;
  std::vector<std::string> servers;  // Those that the rest is about, by id.
  Good last_good;
  double reach = 1;                // The part of the longest step that the model is trusted with.
  std::vector<Recording> windows;  // The newest is last.
};

// While one lives, no other process can open the same file.
class StateFile {
 public:
  explicit StateFile(const std::filesystem::path& path);

  // A new state if there is no file yet. It fails if the file is for other backends.
  ControlState load(const std::vector<std::string>& backends) const;
  void save(const ControlState& state) const;

 private:
  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace tailgrad::fluid
