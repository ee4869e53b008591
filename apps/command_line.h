#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

// Commands describe their flags as plain data, so that only command_line.cpp compiles CLI11.
namespace tailgrad {

// A wrong use of the command line that only the command itself can see. Exit status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A command has wound up after a signal. The program then dies of it, as a shell's loop expects.
class Interrupted : public std::runtime_error {
 public:
  Interrupted(int number, const std::string& message) : std::runtime_error(message), signal(number) {}

  int signal;
};

struct Option {
  std::string names;  // "-o,--output", or "TRACES" for a positional argument.
  // The value that it has beforehand is the default. A bool is a switch, and numbers are a list with commas.
  std::variant<bool*, int*, int64_t*, uint64_t*, double*, std::string*, std::vector<std::string>*,
               std::vector<double>*>
      target;
  std::string help;
  bool required = false;
  double min = 0;  // Numbers must lie in [min, max], unless the two are equal.
  double max = 0;
  std::vector<std::string> choices;
  bool* given = nullptr;   // If set, told whether the option was used.
  bool one_value = false;  // A list of strings takes one each time that it is named, not all that follow.
};

inline Option report_option(std::string& path) { return {"--report", &path, "Also write an HTML page"}; }

struct Command {
  std::string name;  // One word, or "fluid" and a word.
  std::string summary;
  std::vector<Option> options;  // They point into state that `run` owns.
  std::function<void()> run;
  bool computes = false;              // It takes --device.
  std::vector<std::string> examples;  // For --help: what follows the command's name.
};

// Every command has these.
struct CommonFlags {
  bool json = false;
  uint64_t seed = 0;
  std::string device = "auto";  // Only for commands that compute.
};

// Adds the common flags and --threads to each command, runs the chosen one, and returns the exit status.
int run_command_line(const std::vector<Command>& commands, CommonFlags& common, int argc, char** argv);

}  // namespace tailgrad
