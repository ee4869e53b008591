#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "graph/metrics.h"
#include "graph/traces.h"

namespace tailgrad {

struct Inputs {
  Traces traces;
  Metrics metrics;
};

// A file that keeps what was read from some inputs, for as long as they stay the same.
class PreparedFile {
 public:
  // Notes the state of the inputs, so make it before they are read. `manner` is whatever else decides the
  // result of reading them.
  PreparedFile(std::filesystem::path path, std::span<const std::string> traces,
               std::span<const std::string> metrics, std::string_view manner);

  struct Found {
    std::optional<Inputs> inputs;
    std::string objection;  // Why a file that is there was not used.
  };
  // Fails if the file is of another kind, which save() would destroy.
  Found load() const;
  void save(const Inputs& inputs) const;

 private:
  std::filesystem::path path_;
  std::string stamp_;
};

}  // namespace tailgrad
