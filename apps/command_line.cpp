#include "apps/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <numeric>
#include <sstream>

#include "apps/printing.h"
#include "base/error.h"
#include "base/files.h"
#include "base/threads.h"

namespace tailgrad {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

// CLI11's own range check lets NaN through.
CLI::Validator within(double min, double max) {
  const auto check = [=](const std::string& text) {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    if (*end == '\0' && value >= min && value <= max) return std::string();
    return fmt::format("'{}' is not a number from {} to {}", text, min, max);
  };
  return {check, ""};
}

void add_option(CLI::App& app, const Option& option) {
  const auto add = [&]<class Value>(Value* target) {
    if constexpr (std::is_same_v<Value, bool>) {
      return app.add_flag(option.names, *target, option.help);
    } else {
      CLI::Option* added = app.add_option(option.names, *target, option.help);
      if constexpr (std::is_same_v<Value, std::vector<double>>)
        added->delimiter(',')->allow_extra_args(false);
      if (!option.required && option.given == nullptr && *target != Value{}) added->capture_default_str();
      return added;
    }
  };
  CLI::Option* added = std::visit(add, option.target)->required(option.required);
  if (option.one_value) added->allow_extra_args(false);
  if (option.min != option.max) added->check(within(option.min, option.max));
  if (!option.choices.empty()) added->check(CLI::IsMember(option.choices));
  if (option.given != nullptr) added->each([given = option.given](const std::string&) { *given = true; });
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      diagonal = std::exchange(
          row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter != b[i - 1] ? 1 : 0)}));
    }
  }
  return row.back();
}

// Says that `app` has no flag or command of this name, and which one may be meant.
std::string describe_unknown(const CLI::App& app, const std::string& word) {
  constexpr size_t kFarthestTypo = 2;
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  const auto distance = [&](const std::string& name) {
    return word.size() > 3 && name.starts_with(word) ? 1 : edit_distance(word, name);
  };
  const std::string nearest = std::ranges::min(names, {}, distance);
  return fmt::format("'{}' is not expected{}", word,
                     distance(nearest) <= kFarthestTypo ? fmt::format("; did you mean '{}'?", nearest) : "");
}

// A word that is not known explains most other errors, so it goes first.
std::string describe_failure(const CLI::App& app, std::string message) {
  std::string name = "tailgrad";
  for (const CLI::App* chosen = &app;; chosen = chosen->get_subcommands()[0]) {
    if (chosen != &app) name += ' ' + chosen->get_name();
    if (const auto words = chosen->remaining(); !words.empty()) {
      message = describe_unknown(*chosen, words[0].substr(0, words[0].find('=')));
    } else if (!chosen->get_subcommands().empty()) {
      continue;
    }
    return fmt::format("{} (see '{} --help')", message, name);
  }
}

// Gives the flags that the command line left out their values from a TOML file: from the command's own table,
// or else from the top. The other commands' tables are passed over.
void apply_config(CLI::App& app, const Command& command, std::span<const Command> commands,
                  const std::string& path) {
  std::istringstream lines(read_text_file(path));
  std::vector<CLI::ConfigItem> items = CLI::ConfigTOML().from_config(lines);
  std::ranges::stable_partition(items, [](const CLI::ConfigItem& item) { return !item.parents.empty(); });
  for (const CLI::ConfigItem& item : items) {
    if (item.name == "++" || item.name == "--") continue;  // CLI11's marks for a table's start and end.
    const std::string table = fmt::format("{}", fmt::join(item.parents, " "));
    if (!table.empty() && table != command.name) {
      if (std::ranges::contains(commands, table, &Command::name)) continue;
      throw UsageError(fmt::format("{}: there is no command '{}'", path, table));
    }
    const std::string flag = "--" + item.name;
    CLI::Option* option = app.get_option_no_throw(flag);
    if (option == nullptr) throw UsageError(fmt::format("{}: {}", path, describe_unknown(app, flag)));
    if (option->empty()) option->add_result(item.inputs);
  }
}

int report(std::string_view message, int status) {
  std::fputs(fmt::format("tailgrad: {}\n", printable(message)).c_str(), stderr);
  return status;
}

}  // namespace

int run_command_line(const std::vector<Command>& commands, CommonFlags& common, int argc, char** argv) try {
  CLI::App app(
      "Predicts the latency percentiles of microservices from their traces, and finds load-balancer weights.",
      "tailgrad");
  app.set_version_flag("--version", "tailgrad " TAILGRAD_VERSION);
  app.require_subcommand(0, 1);
  int threads = 0;
  const Option common_options[] = {
      {"--json", &common.json, "Print JSON in place of the text"},
      {"--seed", &common.seed, "Seed of every random draw (default: 0)", false, 0, 0x1p64},
      {"--threads", &threads, "Threads to use (default: one a core)", false, 0, 1024},
  };
  const Option device_option{.names = "--device",
                             .target = &common.device,
                             .help = "Where to compute",
                             .choices = {"auto", "cpu", "cuda"}};
  constexpr std::string_view kFluid = "fluid ";
  CLI::App& fluid =
      *app.add_subcommand("fluid", "Find load-balancer weights with a fluid model")->require_subcommand(0, 1);
  std::vector<const CLI::App*> subcommands;
  for (const Command& command : commands) {
    CLI::App& subcommand = command.name.starts_with(kFluid)
                               ? *fluid.add_subcommand(command.name.substr(kFluid.size()), command.summary)
                               : *app.add_subcommand(command.name, command.summary);
    subcommands.push_back(&subcommand);
    // First, because CLI11 converts the options in their order.
    subcommand.add_option_function<std::string>(
        "--config", [&](const std::string& path) { apply_config(subcommand, command, commands, path); },
        "A TOML file with values for the other flags");
    subcommand.footer(fmt::format("Examples:\n  tailgrad {} {}", command.name,
                                  fmt::join(command.examples, "\n  tailgrad " + command.name + ' ')));
    for (const Option& option : command.options) add_option(subcommand, option);
    for (const Option& option : common_options) add_option(subcommand, option);
    if (command.computes) add_option(subcommand, device_option);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(describe_failure(app, error.what()));
  }

  for (const Command& command : commands) {
    if (!subcommands[&command - commands.data()]->parsed()) continue;
    if (threads > 0) set_thread_count(threads);
    command.run();
    require(std::fflush(stdout) == 0 && std::ferror(stdout) == 0, "cannot write to standard output");
    return 0;
  }
  std::fputs(app.help().c_str(), stderr);
  return kBadUsage;
} catch (const UsageError& error) {
  return report(error.what(), kBadUsage);
} catch (const Interrupted& stop) {
  report(stop.what(), kFailed);
  std::raise(stop.signal);
  return kFailed;
} catch (const std::bad_alloc&) {
  return report("out of memory", kFailed);
} catch (const std::exception& error) {
  return report(error.what(), kFailed);
}

}  // namespace tailgrad
